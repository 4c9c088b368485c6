"""An OpenAI-compatible chat endpoint. Its errors are published, so none quotes the address, the key or a reply."""

import queue
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from heldout.config.loopback import LOOPBACK
from heldout.config.verifier import url_problem
from heldout.deadline import Deadline
from heldout.errors import MeasureError
from heldout.verifier.replies import Reply, parse_reply

_LARGEST_REPLY = 2_000_000
_PAUSES = (1, 2, 4)  # seconds before each new try, where the endpoint names none
_BUSY = (408, 429, 500, 502, 503, 504)
_DECLINED = (400, 403, 422, 501)  # how endpoints answer an option that they lack
# Tried in turn. Some endpoints give at most five alternatives; reasoning models take none of these options.
_LETTER_OPTIONS: tuple[dict[str, Any], ...] = (
    *({"logprobs": True, "top_logprobs": top, "temperature": 1, "max_tokens": 12} for top in (20, 5)),
    {},
)
_TEXT_OPTIONS: tuple[dict[str, Any], ...] = ({"max_tokens": 300}, {})
_NEWER_NAMES = {"max_tokens": "max_completion_tokens"}
_ADVICE = {
    400: "The change may be too long for the model: lower `verifier.max_characters`, or check `verifier.model`.",
    401: "Check HELDOUT_VERIFIER_KEY.",
    403: "Check HELDOUT_VERIFIER_KEY.",
    404: "Check the endpoint's address and the model's name.",
    413: "The change is too long for it.",
    429: "It is over its rate limit or quota.",
}


@dataclass(frozen=True)
class _Response:
    status: int
    retry_after: str
    body: bytes


class Endpoint:
    """A model to ask. All the questions together may take `seconds`."""

    def __init__(self, url: str, model: str, key: str, seconds: float) -> None:
        if problem := url_problem(url):
            raise MeasureError(f"HELDOUT_VERIFIER_URL {problem}.")
        if not (key.isascii() and key.isprintable()):
            raise MeasureError("HELDOUT_VERIFIER_KEY holds a line break or another character that no key has.")
        address = urlsplit(url)
        path = address.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.model = model
        self._url = address._replace(path=path).geturl()
        self._is_local = address.hostname in LOOPBACK
        self._key = key
        self._deadline = Deadline.after(seconds)
        self._late = f"The model did not finish within {seconds:g} s. Raise `verifier.timeout`."
        self._letter_options = list(_LETTER_OPTIONS)

    def ask_letter(self, messages: list[dict[str, str]]) -> Reply:
        return self._ask(messages, self._letter_options)

    def ask_text(self, messages: list[dict[str, str]]) -> str:
        text = self._ask(messages, list(_TEXT_OPTIONS)).text
        return text.replace(self._key, "[secret]") if self._key else text

    def _ask(self, messages: list[dict[str, str]], options: list[dict[str, Any]]) -> Reply:
        """Ask with the first `options` that work. Those that fail leave the list, so the next question skips them."""
        while True:
            response = self._post_patiently({"model": self.model, "messages": messages, **options[0]})
            if response.status == 200:
                reply = parse_reply(response.body)
                if not (reply.cut_while_thinking and options[1:]):
                    return reply
                del options[:-1]
            elif "max_tokens" in options[0] and b"max_completion_tokens" in response.body:  # newer models' name for it
                options[:] = [{_NEWER_NAMES.get(key, key): value for key, value in each.items()} for each in options]
            elif response.status in _DECLINED and options[1:]:
                del options[0]
            else:
                advice = "heldout follows no redirect." if response.status // 100 == 3 else _ADVICE.get(response.status)
                raise MeasureError(f"The endpoint answered {response.status}. {advice or 'Try again later.'}")

    def _post_patiently(self, body: dict[str, Any]) -> _Response:
        for pause in _PAUSES:
            response = self._post(body)
            try:
                wait = Retry().parse_retry_after(response.retry_after)
            except (InvalidHeader, ValueError, OverflowError):
                wait = pause
            if response.status not in _BUSY or wait >= self._deadline.left:
                return response
            time.sleep(wait)
        return self._post(body)

    def _post(self, body: dict[str, Any]) -> _Response:
        """Post from a thread, because requests limits each read and not their sum: a trickle would never time out."""
        result: queue.SimpleQueue[_Response | MeasureError] = queue.SimpleQueue()
        seconds = self._deadline.left
        if not seconds:
            raise MeasureError(self._late)
        threading.Thread(target=lambda: result.put(self._exchange(body, seconds)), daemon=True).start()
        try:
            outcome = result.get(timeout=seconds)
        except queue.Empty:
            raise MeasureError(self._late) from None
        if isinstance(outcome, MeasureError):
            raise outcome
        return outcome

    def _exchange(self, body: dict[str, Any], seconds: float) -> _Response | MeasureError:
        try:
            with requests.Session() as session:
                session.trust_env = not self._is_local  # what is meant for this machine goes through no proxy
                response = session.post(
                    self._url, json=body, auth=self._sign, timeout=seconds + 1, allow_redirects=False, stream=True
                )
                content = b""
                for chunk in response.iter_content(1 << 16):
                    content += chunk
                    if len(content) > _LARGEST_REPLY:
                        return MeasureError(f"The endpoint's reply is longer than {_LARGEST_REPLY:,} bytes.")
                return _Response(response.status_code, response.headers.get("Retry-After", ""), content)
        except requests.exceptions.SSLError:
            return MeasureError("No secure connection could be made to the endpoint. Check its certificate.")
        except (OSError, ValueError):
            return MeasureError("The endpoint could not be reached, or broke off its reply. Check its address.")

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Add the key. This is given as `auth` even with no key, or requests would send a password from ~/.netrc."""
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request
