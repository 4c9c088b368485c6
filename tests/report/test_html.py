"""The HTML report, as Chromium shows it."""

from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from heldout.model.hidden import FailingCategory
from heldout.model.mutants import MutantStatus, MutationDetail, SkippedFile
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.report import Report, Signal
from heldout.model.score import Score
from heldout.model.verifier import Method, Opinion, Rating
from heldout.report.comment import render_comment
from heldout.report.formats.html import render_html
from heldout.report.sources import mutated_files
from support.needs import program
from support.reports import passed_report, refused_report, weak_area
from support.views import REFUND, mutant_of, reading, refund_mutants

FILES = {"shop.py": REFUND, "easy.py": "x = 1 + 2\n"}
EASY = mutant_of(FILES["easy.py"], "+", "-", MutantStatus.KILLED, path="easy.py")
REPORT = refused_report(mutants=(EASY, *refund_mutants()), weak_areas=(weak_area(path="shop.py", line=5),))

# The lowest WCAG contrast of any text with the background behind it.
LOWEST_CONTRAST = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const light = colour => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + .055) / 1.055) ** 2.4);
        return .2126 * r + .7152 * g + .0722 * b + .05;
    };
    const behind = node => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
    };
    const hasText = node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim());
    return Math.min(...[...document.querySelectorAll("body *")].filter(hasText).map(node => {
        const ratio = light(getComputedStyle(node).color) / light(behind(node));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def tab():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


@pytest.fixture
def view(tab, tmp_path):
    def view(report=REPORT, files=FILES, scheme="light", width=1100):
        file = tmp_path / "report.html"
        file.write_text(render_html(report, mutated_files(report, reading(files))), encoding="utf-8")
        tab.emulate_media(color_scheme=scheme)
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(file.as_uri())
        return tab

    return view


def test_the_page_leads_with_the_verdict_and_loads_nothing(view):
    page = view()
    assert page.inner_text("h1") == "heldout: refused"
    assert "7 of 10 (70%) pass" in page.inner_text("#signals")
    assert "2 of 4 (50%) caught" in page.inner_text("#signals")
    assert 'See "Rounding" in docs/money.md.' in page.inner_text("#hidden")
    assert page.locator("script, link, [src], a:not([href^='#'])").count() == 0
    assert "url(" not in page.content()


def test_the_chart_puts_the_weakest_file_first_and_draws_to_scale(view):
    page = view()
    assert [row.split() for row in page.locator("#chart tbody tr").all_inner_texts()] == [
        ["shop.py", "1", "of", "3", "2"],
        ["easy.py", "1", "of", "1", "0"],
    ]
    three, one = (bar.bounding_box()["width"] for bar in page.locator(".bar").all())
    assert three == pytest.approx(3 * one, abs=2)
    assert page.locator(".bar").first.get_by_label("1 survived").bounding_box()["width"] == pytest.approx(one, abs=2)


def test_the_source_is_shown_whole_and_exactly(view):
    assert view().locator("#file-2 .line > code").all_text_contents() == REFUND.splitlines()


def test_a_survivor_shows_at_once_and_a_caught_mutant_on_a_key_press(view):
    page = view()
    survived, _, killed = (page.locator(f"#{mutant.id}") for mutant in refund_mutants())
    assert survived.is_visible()
    assert (survived.locator("del").inner_text(), survived.locator("ins").inner_text()) == (">", ">=")
    assert "two sides of > are equal" in survived.inner_text()
    assert not killed.is_visible()
    page.locator("#file-2-19 > summary").press("Enter")
    assert killed.is_visible()


def test_a_weak_area_links_to_its_line_even_inside_a_fold(view):
    page = view()
    assert not page.locator("#file-2-5").is_visible()
    page.click("#weak a")
    page.locator("#file-2-5").wait_for(state="visible", timeout=5000)
    assert "LIMITS" in page.inner_text(":target")


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(13, 17, 23)")])
def test_all_text_is_legible_in_light_and_dark(view, scheme, background):
    source = "@cached\ndef f(a):\n" + "".join(f"    x{n} = a or 'b' > {n}  # why\n" for n in range(len(MutantStatus)))
    mutants = tuple(mutant_of(source, f"> {n}", "< 0", status) for n, status in enumerate(MutantStatus))
    page = view(replace(REPORT, mutants=mutants), {"shop.py": source}, scheme)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == background
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_long_names_and_lines_fit_a_phone(view):
    source, path = f"x = {'a' * 300} > 1\n", f"{'deep/' * 30}shop.py"
    page = view(refused_report(mutants=(mutant_of(source, ">", ">=", path=path),)), {path: source}, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_text_from_the_pull_request_stays_text(view):
    nasty = "</style></pre>`<img src=x>`\"'><marquee>&amp;{{ 7*7 }}"
    source = f"x = 1 > 2  # {nasty} \u202e\n"
    mutant = mutant_of(source, ">", nasty, path=nasty, id=nasty, function=nasty, operator=nasty, tests=(nasty,))
    report = refused_report(
        mutants=(mutant, replace(mutant, status=MutantStatus.ERROR, reason=nasty)),
        reasons=(Reason(ReasonCode.NOT_MEASURED, f"{nasty}\n{nasty}"),),
        weak_areas=(weak_area(path=nasty, function=nasty),),
        mutation_detail=MutationDetail((SkippedFile(nasty, nasty),), (nasty,), (nasty,)),
        hidden_detail=replace(REPORT.hidden_detail, failing=(FailingCategory(nasty, 1, (nasty,)),)),
        guard=None,
        not_run={Signal.GUARD: nasty},
        opinion=Opinion(nasty, 1, (Rating(nasty, 1, 1, 1, 1, Method.PLAIN),), notes=(nasty,), diagnosis=nasty),
    )
    page = view(report, {nasty: source})
    assert page.locator("img, marquee").count() == 0
    assert page.text_content(".line > code") == source.rstrip("\n").replace("\u202e", r"\u202e")


def test_a_share_is_rounded_as_in_the_comment(view):
    report = passed_report(public=Score(11, 12))
    assert "11 of 12 (92%)" in view(report).inner_text("#signals")
    assert "11 of 12 pass (92%)" in render_comment(report)


def test_a_changed_file_shows_only_the_lines_that_were_mutated(view):
    page = view(passed_report(mutants=refund_mutants()), {"shop.py": "rewritten = True\n"})
    assert "has changed since the run" in page.inner_text(".notice")
    assert page.locator(".line > code").all_text_contents() == REFUND.splitlines()[16:]


def test_a_run_that_measured_nothing_says_why(view):
    page = view(Report(verdict=Verdict.ERROR, reasons=(Reason(ReasonCode.NOT_MEASURED, "No `pytest` here."),)))
    assert page.inner_text("main").split() == ["heldout:", "could", "not", "measure", "No", "pytest", "here."]
