import pytest
from shop.models import Item


@pytest.mark.django_db
def test_item():
    Item.objects.create(price=7)
    assert Item.objects.get().checked() == 5
    Item.objects.get().unchecked()
