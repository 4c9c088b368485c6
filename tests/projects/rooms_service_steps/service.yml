setup:
  - {call: "alembic.config:Config", args: [alembic.ini], as: config}
  - {call: "alembic.command:upgrade", args: [!ref config, head]}
  - {call: "rooms.db:SessionLocal", enter: true, as: session}
  - {call: "sqlalchemy:text", args: ["truncate bookings, rooms restart identity cascade"], as: empty}
  - {call: session.execute, args: [!ref empty]}
  - {call: "rooms.models:Room", kwargs: {name: Blue, hourly_cents: 2000}, as: room}
  - {call: session.add, args: [!ref room]}
  - {call: session.commit}
cases:
  - name: no second refund
    category: cancel
    hint: "See docs/rules.md: cancelling."
    steps:
      - {call: "rooms.service:BookingService", args: [!ref session], as: service}
      - call: service.book
        args: [!ref room.id, !datetime 2032-02-03T10:00Z, !datetime 2032-02-03T11:00Z]
        expect: !rooms.models:Booking {price_cents: 2000, cancelled: false}
        as: booking
      - {call: service.cancel, args: [!ref booking.id, !datetime 2032-02-02T10:00Z], expect: 2000}
      - {call: service.cancel, args: [!ref booking.id, !datetime 2032-02-02T10:00Z], raises: Conflict}
