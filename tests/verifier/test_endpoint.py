import pytest

from heldout.errors import MeasureError
from heldout.verifier.endpoint import Endpoint
from support.fake_model import DROP, HANG, TRICKLE, FakeModel, Http, says

QUESTION = [{"role": "user", "content": "Well?"}]
KEY = "sk-not-a-real-key"


def endpoint(model, key=KEY, seconds=60):
    return Endpoint(model.url, "judge", key, seconds)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_question_asks_for_twenty_alternatives(model, ending):
    assert Endpoint(model.url + ending, "judge", KEY, 60).ask_letter(QUESTION).text == "A"
    (request,) = model.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert {"model": "judge", "logprobs": True, "top_logprobs": 20}.items() <= request.body.items()


def test_with_no_key_no_other_password_is_sent(model, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password mine\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    endpoint(model, key="").ask_letter(QUESTION)
    assert "Authorization" not in model.requests[0].headers


def test_a_local_model_is_not_asked_through_a_proxy(model, monkeypatch):
    with FakeModel() as proxy:
        for name, value in {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        endpoint(model).ask_letter(QUESTION)
    assert (len(model.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_endpoint_is_tried_again(model, status):
    model.replies = [Http(status, headers={"Retry-After": "0"})] * 3 + [says("C")]
    assert endpoint(model).ask_letter(QUESTION).text == "C"


@pytest.mark.parametrize(
    ("wait", "seconds", "tries"), [("0", 60, 4), ("600", 60, 1), ("Fri, 01 Jan 2100 00:00:00 GMT", 60, 1)]
)
def test_a_rate_limit_is_not_waited_out_past_the_deadline(model, wait, seconds, tries):
    model.replies = [Http(429, headers={"Retry-After": wait})]
    with pytest.raises(MeasureError, match=r"answered 429.*rate limit"):
        endpoint(model, seconds=seconds).ask_letter(QUESTION)
    assert len(model.requests) == tries


def test_a_senseless_retry_after_gets_the_usual_pause(model):
    model.replies = [Http(429, headers={"Retry-After": "soon"}), says("C")]
    assert endpoint(model).ask_letter(QUESTION).text == "C"


@pytest.mark.parametrize("manner", [HANG, TRICKLE])
def test_a_reply_that_never_ends_times_out(model, manner):
    model.replies = [manner]
    with pytest.raises(MeasureError, match=r"did not finish within 0\.2 s"):
        endpoint(model, seconds=0.2).ask_letter(QUESTION)


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        *(
            (Http(body=body), "not a chat completion")
            for body in (b"", b"<html>", b"\xff", b"[]", b'{"choices": []}', b'{"choices": [{}]}', b"[" * 5000)
        ),
        (Http(body=b" " * 2_100_000), "longer than 2,000,000 bytes"),
        (Http(body=b"{", headers={"Content-Length": "99"}), "broke off"),
        (Http(body=b"{}", headers={"Content-Encoding": "gzip"}), "broke off"),
        (DROP, "could not be reached"),
        (Http(401, f"Wrong key {KEY}".encode()), "401. Check HELDOUT_VERIFIER_KEY"),
        (Http(400, b"context length exceeded"), "too long for the model"),
    ],
)
def test_a_bad_reply_is_one_error_that_may_be_published(model, reply, complaint):
    model.replies = [reply]
    with pytest.raises(MeasureError, match=complaint) as raised:
        endpoint(model).ask_letter(QUESTION)
    assert KEY not in str(raised.value) and "127.0.0.1" not in str(raised.value)


def test_a_redirect_is_not_followed(model):
    with FakeModel() as elsewhere, pytest.raises(MeasureError, match="no redirect"):
        model.replies = [Http(307, headers={"Location": f"{elsewhere.url}/chat/completions"})]
        endpoint(model).ask_letter(QUESTION)
    assert elsewhere.requests == []


@pytest.mark.parametrize(("most", "asked"), [(5, [20, 5, 5]), (0, [20, 5, None, None])])
def test_options_that_the_endpoint_lacks_are_dropped_once(model, most, asked):
    model.replies = [lambda body: Http(400) if body.get("top_logprobs", 0) > most else says("B")]
    asking = endpoint(model)
    assert [asking.ask_letter(QUESTION).text for _ in range(2)] == ["B", "B"]
    assert [request.body.get("top_logprobs") for request in model.requests] == asked


@pytest.mark.parametrize("so_far", [None, "<think>Let me"])
def test_a_model_that_thinks_first_is_given_room(model, so_far):
    model.replies = [lambda body: says(so_far, finish_reason="length") if "max_tokens" in body else says("D")]
    assert endpoint(model).ask_letter(QUESTION).text == "D"


def test_an_echoed_key_is_not_passed_on(model):
    model.replies = [says(f"Your key is {KEY}.")]
    assert endpoint(model).ask_text(QUESTION) == "Your key is [secret]."


def test_a_key_with_a_line_break_is_not_sent_or_quoted(model):
    with pytest.raises(MeasureError, match=r"^HELDOUT_VERIFIER_KEY holds a line break"):
        endpoint(model, key="one\ntwo")


def test_a_model_that_refuses_max_tokens_gets_its_newer_name_and_keeps_the_probabilities(model):
    model.replies = [Http(400, b"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), says("C")]
    assert endpoint(model).ask_letter(QUESTION).text == "C"
    assert {"max_tokens", "max_completion_tokens", "logprobs"} & model.requests[1].body.keys() == {
        "max_completion_tokens",
        "logprobs",
    }
