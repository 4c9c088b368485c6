"""On the PYTHONPATH of the processes that tests start during the baseline, to record the lines that they run."""

import importlib
import importlib.util
import json
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if path != here]
    spec = importlib.util.spec_from_file_location("_heldout_tracing", f"{os.path.dirname(here)}/tracing.py")
    if spec and spec.loader and "HELDOUT_TRACE" in os.environ:
        tracing = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(tracing)
        tracing.Tracer(*json.loads(os.environ["HELDOUT_TRACE"])).report_to_parent()
    # Give way to the module of this name that the project may have.
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


_start()
