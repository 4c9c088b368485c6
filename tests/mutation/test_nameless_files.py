import os
import tempfile

from heldout.worker.mutation import supervise


def test_what_a_trial_printed_is_dropped_and_a_named_file_is_left_alone(tmp_path, monkeypatch):
    with tempfile.TemporaryFile(buffering=0) as captured, open(tmp_path / "log", "wb", buffering=0) as log:
        monkeypatch.setattr(supervise, "open_descriptors", lambda: {captured.fileno(), log.fileno()})
        captured.write(b"before ")
        files = supervise.NamelessFiles()
        for file in (captured, log):
            file.write(b"a flood of output")
        files.rewind()
        captured.write(b"next")
        assert os.pread(captured.fileno(), 99, 0) == b"before next"
    assert (tmp_path / "log").read_bytes() == b"a flood of output"
