from concurrent.futures import ThreadPoolExecutor

import pytest

POOL = ThreadPoolExecutor(1)
POOL.submit(int).result()


@pytest.fixture
def pool():
    return POOL
