import uuid

import pytest
from lib import checked, unchecked


@pytest.mark.parametrize("label", ["with some spaces", "a::b[c]#1", "żółć", str(uuid.uuid4()), repr(object())])
def test_labels(label):
    unchecked(3)


@pytest.mark.parametrize("label", [str(uuid.uuid4())])
def test_checked(label):
    assert checked(3) == 5
