def test_a_free_seat_can_be_held(client, seat):
    assert client.post(f"/seats/{seat.id}/hold", {"name": "ann"}).json() == {"cents": 2500}


def test_an_unknown_seat_cannot(client, seat):
    assert client.post(f"/seats/{seat.id + 1}/hold", {"name": "ann"}).status_code == 404
