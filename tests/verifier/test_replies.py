import pytest

from heldout.model.verifier import Method
from heldout.verifier.replies import Answer, parse_reply, read_answer
from support.fake_model import says, token


def answer(*args, **choice):
    return read_answer(parse_reply(says(*args, **choice).body))


def test_the_score_is_the_expectation_over_the_letters_alone():
    found = answer("A", token("A", {"A": 0.3, " A": 0.1, "B": 0.2, "T": 0.2, "The": 0.1, "U": 0.05, "a": 0.05}))
    assert found == Answer(pytest.approx((0.4 * 1 + 0.2 * 18 / 19 + 0.2 * 0) / 0.8), Method.LOGPROBS)


@pytest.mark.parametrize("lead", [["Answer", ":"], ["**"], ["<think>", "A", "?", "</think>", "\n"]])
def test_probabilities_are_read_where_the_letter_stands(lead):
    tokens = [*(token(text, {text: 0.5, "B": 0.5}) for text in lead), token(" T", {" T": 0.75, " A": 0.25})]
    assert answer("".join(lead) + " T", *tokens, token("<|im_end|>")).score == pytest.approx(0.25)


@pytest.mark.parametrize(
    "text",
    [
        "F",
        " F\n",
        "F.",
        "**F**",
        "(F)",
        '"F"',
        "Grade (one letter): F",
        "**Answer:** F",
        "F - it works",
        "F\nBecause A",
    ],
)
def test_without_probabilities_the_written_letter_counts(text):
    assert answer(text) == Answer(pytest.approx(14 / 19), Method.PLAIN)


@pytest.mark.parametrize(
    "text",
    ["", None, "U", "a", "7", "Yes", "A good change", "I cannot say", "I'm sorry", "A or B", "I.e. no", "<think>A"],
)
def test_what_is_not_a_grade_gets_no_score(text):
    assert answer(text, token("A")) is None


@pytest.mark.parametrize(
    "logprobs",
    [
        "none",
        {"content": None},
        {"content": []},
        {"content": [{"token": "T", "logprob": -0.1, "top_logprobs": []}]},
        {"content": [token("T", {"T": 0.5, "A": float("nan")})]},
        {"content": [token("T", {"T": 0.5, "A": 1e300})]},
        {"content": [token("A", {"A": 0.5, "B": 0.5})]},
    ],
)
def test_unsound_probabilities_give_way_to_the_written_letter(logprobs):
    assert answer("T", logprobs=logprobs) == Answer(0, Method.PLAIN)
