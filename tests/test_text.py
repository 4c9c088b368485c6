import random

import pytest

from heldout.model.text import as_text

WESTERN = ["é", "café ", "\x1b[31mFAIL\x1b[0m", '{"a": [1]}', "=====", "\n", "\r\n", "$%^&*", "x", "—", "Ünï"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_comes_back_as_it_was_saved(encoding):
    dice = random.Random(1)
    pieces = WESTERN if encoding == "cp1252" else [*WESTERN, "żółć", "→", "😀", "漢字", "│─┼"]
    for _ in range(300):
        text = "".join(dice.choices(pieces, k=dice.choice([1, 2, 5, 30, 400])))
        assert as_text(text.encode(encoding)) == text
