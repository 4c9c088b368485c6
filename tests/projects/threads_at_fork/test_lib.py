from lib import checked, unchecked


def test_on_a_thread_started_at_import(pool):
    assert pool.submit(checked, 3).result(timeout=20) == 5
    pool.submit(unchecked, 3).result(timeout=20)
