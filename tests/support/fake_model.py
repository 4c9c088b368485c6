"""An OpenAI-compatible endpoint on loopback, which answers as a test tells it to."""

import contextlib
import json
import math
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Http:
    status: int = 200
    body: bytes = b"{}"
    headers: dict = field(default_factory=dict)


HANG, TRICKLE, DROP = "hang", "trickle", "drop"


def token(text, chances=None):
    alternatives = [{"token": each, "logprob": math.log(chance)} for each, chance in (chances or {text: 1}).items()]
    return {"token": text, "logprob": math.log((chances or {}).get(text, 1)), "top_logprobs": alternatives}


def says(content, *tokens, **choice):
    logprobs = {"content": list(tokens)} if tokens else None
    choice = {"message": {"role": "assistant", "content": content}, "logprobs": logprobs, **choice}
    return Http(body=json.dumps({"choices": [choice]}).encode())


class FakeModel(ThreadingHTTPServer):
    """Gives `replies` in turn, and the last one from then on. A reply may be a function of the request's body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies, self.requests, self.ended = [says("A")], [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.ended.set()
        self.shutdown()
        self.server_close()

    @property
    def prompts(self):
        return ["\n".join(message["content"] for message in request.body["messages"]) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        replies = self.server.replies
        reply = replies.pop(0) if replies[1:] else replies[0]
        with contextlib.suppress(OSError):
            self._send(reply(self.body) if callable(reply) else reply)

    def _send(self, reply):
        if reply == HANG:
            self.server.ended.wait()
        elif reply == TRICKLE:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while not self.server.ended.wait(0.02):
                self.wfile.write(b" ")
        elif reply != DROP:
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *args):
        pass
