import pytest

pytestmark = pytest.mark.heldout(category="overlap", hint="See docs/rules.md: bookings never overlap.")


def slot(room, a, b):
    return {"room_id": room.id, "start": f"2032-02-03T{a}:00Z", "end": f"2032-02-03T{b}:00Z"}


@pytest.mark.parametrize(
    "a,b,code",
    [
        ("10:30", "11:30", 409),
        ("09:30", "10:30", 409),
        ("09:00", "12:00", 409),
        ("11:00", "12:00", 201),
        ("09:00", "10:00", 201),
    ],
)
def test_overlap(client, room, a, b, code):
    client.post("/bookings", json=slot(room, "10:00", "11:00"))
    assert client.post("/bookings", json=slot(room, a, b)).status_code == code


def test_cancel_frees(client, room):
    id = client.post("/bookings", json=slot(room, "10:00", "11:00")).json()["id"]
    client.delete(f"/bookings/{id}")
    assert client.post("/bookings", json=slot(room, "10:00", "11:00")).status_code == 201
