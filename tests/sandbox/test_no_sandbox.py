"""What a machine on which bubblewrap cannot start is told."""

import pytest

from heldout.errors import MeasureError
from heldout.sandbox.isolation import Isolation


@pytest.mark.parametrize(("ci", "advice"), [("true", "`runs-on: ubuntu-24.04`"), ("", "--no-sandbox")])
def test_the_advice_is_one_that_can_be_followed_there(tmp_path, monkeypatch, ci, advice):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: Unknown option --disable-userns' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    with pytest.raises(MeasureError, match=r"Unknown option.*version 0\.8") as raised:
        Isolation.SANDBOX.required()
    assert (advice in str(raised.value), "--no-sandbox" in str(raised.value)) == (True, not ci)
