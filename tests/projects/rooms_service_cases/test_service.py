from datetime import UTC, datetime, timedelta

import pytest
from rooms.service import BookingService, Conflict

T = datetime(2032, 2, 3, 10, tzinfo=UTC)


@pytest.mark.heldout(category="cancel", hint="See docs/rules.md: cancelling.")
def test_no_second_refund(session, room):
    s = BookingService(session)
    b = s.book(room.id, T, T + timedelta(hours=1))
    assert s.cancel(b.id, T - timedelta(hours=24)) == 2000
    with pytest.raises(Conflict):
        s.cancel(b.id, T - timedelta(hours=24))
