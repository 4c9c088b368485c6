from heldout.model.grow import Abstention, Claim, GrownTest, Growth
from heldout.report.comment import MAX_BYTES, render_comment
from support.rendering import Page
from support.reports import passed_report, survivor


def comment(source, lines=(12,), reason="Why."):
    mutants = tuple(map(survivor, lines))
    test = GrownTest("test_x", Claim.PROPERTY, ("import shop",), source, tuple(each.id for each in mutants), True)
    return render_comment(passed_report(mutants=mutants, grown=Growth((test,), (Abstention("ffffffff", reason),))))


def test_a_grown_test_and_a_reason_stay_text():
    hostile = "``` </details> @octocat <img src=x>"
    source = f"def test_x():\n    assert shop.f() == '{hostile}'\n"
    page = Page(comment(source, reason=hostile))
    assert f"import shop\n\n\n{source}" in page.text
    assert "A property test that kills it (needs Hypothesis)" in page.prose
    assert (page.live_words, "img" in page.tags) == ([], False)


def test_a_test_is_shown_whole_or_not_at_all():
    page = Page(comment(f"def test_x():\n    assert shop.f() == '{'x' * 200}'\n"))
    assert "The JSON report has a test that kills it: test_x." in page.text
    assert "shop.f()" not in page.text


def test_many_large_tests_do_not_overfill_the_comment():
    source = "def test_x():\n" + f"    assert shop.f() == '{'x' * 120}'\n" * 35
    assert len(comment(source, range(1, 100)).encode()) <= MAX_BYTES
