import pytest


@pytest.mark.heldout(category="overlap")
@pytest.mark.parametrize("second,code", [("bo", 409), ("ann", 200)])
def test_only_the_holder_can_hold_a_seat_again(client, seat, second, code):
    client.post(f"/seats/{seat.id}/hold", {"name": "ann"})
    assert client.post(f"/seats/{seat.id}/hold", {"name": second}).status_code == code
