from shop.limits import Limiter
from shop.report import summary
from shop.till import Till


def test_refund_lowers_the_balance():
    till = Till(100)
    assert till.refund(30) == 70
    assert summary(till) == {"refunds": 1}


def test_second_request_is_over_the_limit():
    limiter = Limiter(1, 60)
    assert limiter.allow("ann")
    assert not limiter.allow("ann")
