import pytest

from heldout.hidden.guard.footprint import is_documentation

PROSE = "a.md src/a.markdown a.RST a.adoc README LICENCE sub/License.txt CHANGELOG CHANGES HISTORY NEWS NOTICE AUTHORS"
IN_DOCS = "doc/a.txt docs/a.png docs/a.jpg docs/a.jpeg docs/a.gif sub/docs/deep/a.svg Docs/a.webp docs/a.pdf"
CAN_RUN = "a.txt a.png docs docs/conf.py docs/requirements.txt docs/constraints/a.txt README.py my_readme docs.txt"


@pytest.mark.parametrize("path", [*PROSE.split(), *IN_DOCS.split()])
def test_prose_anywhere_and_pictures_under_docs_are_documentation(path):
    assert is_documentation(path)


@pytest.mark.parametrize("path", CAN_RUN.split())
def test_whatever_code_could_read_or_run_is_not(path):
    assert not is_documentation(path)
