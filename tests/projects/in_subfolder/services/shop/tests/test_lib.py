from shop.lib import checked, unchecked


def test_checked():
    assert checked(3) == 5


def test_unchecked():
    unchecked(3)


def test_reads_from_the_top_of_the_repository(request):
    assert (request.path.parents[3] / "rates.txt").read_text() == "5\n"
