import pytest

from support.fake_github import running_fake
from support.hosted import Hosted


@pytest.fixture
def fake():
    with running_fake() as running:
        yield running


@pytest.fixture
def empty_site(tmp_path, fake):
    return Hosted(tmp_path, fake)


@pytest.fixture
def site(empty_site):
    return empty_site.start()
