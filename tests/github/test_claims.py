import pytest

from heldout.github.claims import closed_issues

URL = "https://github.example/o/r.js"


@pytest.mark.parametrize(
    ("description", "issues"),
    [
        ("Fixes #1, closes: #2 and RESOLVED GH-3.", {1, 2, 3}),
        (f"fix o/r.js#4\r\nclosed {URL}/issues/5", {4, 5}),
        ("Fixes #1, #2", {1}),
        ("See #1. Prefixes #2. Fixes other/repo#3. Fixes #4abc. Fixes\n#5", set()),
        ("<!-- For example: Fixes #1 -->\n`fixes #2`\n```\nfixes #3\n```\nFixes #4", {4}),
    ],
)
def test_a_claim_is_a_closing_keyword_before_one_of_this_repositorys_issues(description, issues):
    assert closed_issues(URL, description, []) == issues


def test_commit_messages_make_claims_too():
    assert closed_issues(URL, "<!-- never closed", ["Round to even\n\nFixes #9"]) == {9}
