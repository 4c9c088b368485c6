from concurrent.futures import ThreadPoolExecutor

from lib import checked, unchecked

POOL = ThreadPoolExecutor(1)
POOL.submit(int).result()


def test_on_a_thread_started_at_import():
    assert POOL.submit(checked, 3).result(timeout=20) == 5
    POOL.submit(unchecked, 3).result(timeout=20)
