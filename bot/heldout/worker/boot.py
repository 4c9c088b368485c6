"""Run `main()` of one worker module: `python boot.py MODULE [ARGUMENT ...]`.

The package is loaded under a private name and never put on `sys.path`, so nothing of heldout's can shadow the
project's modules.
"""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(here):
        del sys.path[0]
    package = types.ModuleType("_heldout_worker")
    package.__path__ = [here]
    sys.modules[package.__name__] = package
    importlib.import_module(f"{package.__name__}.{sys.argv.pop(1)}").main()
