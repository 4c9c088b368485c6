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


def test_a_stray_byte_loses_nothing_around_it():
    assert "tests" in as_text("ran “tests” ok →".encode()[:-1])


def test_an_encoding_that_the_text_mentions_is_not_its_own():
    text = "# -*- coding: windows-1252 -*-\ncafé"
    assert as_text(text.encode()) == text
