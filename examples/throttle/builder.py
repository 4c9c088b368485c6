"""Stands in for a coding agent, so that the example needs no model. Like one, it does not always write the same code.

It reads the spec on standard input and edits the project in the current folder. Its only argument seeds its choices.
"""

import os
import random
import sys
from pathlib import Path

spec = sys.stdin.read()
luck = random.Random(f"{sys.argv[1]} {os.environ['HELDOUT_BUILD']} {len(spec)}")

same = "name"
if luck.random() < (0.97 if "Count names together" in spec else 0.05):
    same = 'unicodedata.normalize("NFKC", name).strip().casefold()'
    if luck.random() < 0.2:
        same += r'.replace("\u200b", "")'
elif luck.random() < 0.3:
    same = "name.lower()"

file = Path("throttle.py")
code = file.read_text().replace("LIMIT = 3", "import unicodedata\n\nLIMIT = 3")
code = code.replace("return True", "return [_same(name) for name in failures].count(_same(account)) < LIMIT")
file.write_text(f"{code}\n\ndef _same(name: str) -> str:\n    return {same}\n")
