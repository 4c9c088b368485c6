import pytest
from django.core.cache import cache


@pytest.fixture
def seat(db):
    from tickets.models import Seat

    cache.clear()
    return Seat.objects.create(cents=2500)
