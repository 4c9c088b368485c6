setup:
  - {call: "alembic.config:Config", args: [alembic.ini], as: config}
  - {call: "alembic.command:upgrade", args: [!ref config, head]}
  - {call: "rooms.db:SessionLocal", enter: true, as: session}
  - {call: "sqlalchemy:text", args: ["truncate bookings, rooms restart identity cascade"], as: empty}
  - {call: session.execute, args: [!ref empty]}
  - {call: "rooms.models:Room", kwargs: {name: Blue, hourly_cents: 2000}, as: room}
  - {call: session.add, args: [!ref room]}
  - {call: session.commit}
  - call: fastapi.testclient:TestClient
    args: [!ref rooms.api:app]
    kwargs: {headers: {X-Api-Key: !ref rooms.settings:API_KEY}}
    enter: true
    as: client
cases:
  - &overlap
    name: starts during another
    category: overlap
    hint: "See docs/rules.md: bookings never overlap."
    steps:
      - &ten_to_eleven
        call: client.post
        args: [/bookings]
        kwargs: {json: {room_id: !ref room.id, start: "2032-02-03T10:00Z", end: "2032-02-03T11:00Z"}}
        expect: !object {status_code: 201}
        as: first
      - call: client.post
        args: [/bookings]
        kwargs: {json: {room_id: !ref room.id, start: "2032-02-03T10:30Z", end: "2032-02-03T11:30Z"}}
        expect: !object {status_code: 409}
  - <<: *overlap
    name: ends during another
    steps:
      - *ten_to_eleven
      - call: client.post
        args: [/bookings]
        kwargs: {json: {room_id: !ref room.id, start: "2032-02-03T09:30Z", end: "2032-02-03T10:30Z"}}
        expect: !object {status_code: 409}
  - <<: *overlap
    name: surrounds another
    steps:
      - *ten_to_eleven
      - call: client.post
        args: [/bookings]
        kwargs: {json: {room_id: !ref room.id, start: "2032-02-03T09:00Z", end: "2032-02-03T12:00Z"}}
        expect: !object {status_code: 409}
  - <<: *overlap
    name: starts as another ends
    steps:
      - *ten_to_eleven
      - call: client.post
        args: [/bookings]
        kwargs: {json: {room_id: !ref room.id, start: "2032-02-03T11:00Z", end: "2032-02-03T12:00Z"}}
        expect: !object {status_code: 201}
  - <<: *overlap
    name: ends as another starts
    steps:
      - *ten_to_eleven
      - call: client.post
        args: [/bookings]
        kwargs: {json: {room_id: !ref room.id, start: "2032-02-03T09:00Z", end: "2032-02-03T10:00Z"}}
        expect: !object {status_code: 201}
  - <<: *overlap
    name: cancelling frees the room
    steps:
      - *ten_to_eleven
      - {call: first.json, expect: !partial {price_cents: 2000}, as: booking}
      - {call: client.delete, args: [!format "/bookings/{booking[id]}"], expect: !object {status_code: 200}}
      - *ten_to_eleven
