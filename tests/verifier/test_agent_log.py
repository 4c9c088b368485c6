import json

import pytest

from heldout.errors import MeasureError
from heldout.verifier.agent_log import read_agent_log

STEPS = [
    {"tool": "bash", "input": {"command": "pytest -k café"}},
    {"output": ["\x1b[32m2 passed\x1b[0m\nok"], "id": None},
]
LOG = "\n".join(json.dumps(step, ensure_ascii=False) for step in STEPS) + '\n{"cut": "of\n'
READ = 'tool: bash\ncommand: pytest -k café\n\noutput: 2 passed\nok\n\n{"cut": "of'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_json_lines_are_spelled_out_however_they_were_saved(tmp_path, encoding, ending):
    (tmp_path / "log").write_bytes(LOG.replace("\n", ending).encode(encoding))
    assert read_agent_log(tmp_path / "log") == READ


def test_text_stays_as_it_is(tmp_path):
    text = f"$ pytest\n  42\n[1, 2]\n{'[' * 5000}"
    (tmp_path / "log").write_text(text)
    assert read_agent_log(tmp_path / "log") == text


@pytest.mark.parametrize(
    ("size", "complaint"), [(None, "No such file"), (0, "empty"), (9, "neither text"), (20_000_001, "larger than")]
)
def test_a_log_that_cannot_be_used_says_why(tmp_path, size, complaint):
    if size is not None:
        with (tmp_path / "log").open("wb") as file:
            file.truncate(size)
    with pytest.raises(MeasureError, match=complaint):
        read_agent_log(tmp_path / "log")
