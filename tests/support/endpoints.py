"""A model server on loopback that follows a script, in OpenAI's protocol and in Anthropic's."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """`text` ending for the reason `finish`, or else `body` as it is. A `silent` reply never comes."""

    text: str | None = ""
    finish: str | None = None
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    silent: bool = False


@dataclass
class Endpoint:
    url: str = ""
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)

    @property
    def prompts(self):
        return ["\n".join(message["content"] for message in each["messages"]) for each in self.requests]


def _shaped(reply, path):
    if path.endswith("/messages"):
        content = [{"type": "thinking", "thinking": "hm", "signature": "s"}, {"type": "text", "text": reply.text or ""}]
        usage = {"input_tokens": 11, "output_tokens": 7}
        return {"type": "message", "content": content, "stop_reason": reply.finish or "end_turn", "usage": usage}
    message = {"role": "assistant", "content": reply.text}
    choice = {"index": 0, "message": message, "finish_reason": reply.finish or "stop"}
    return {"object": "chat.completion", "choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}}


@contextmanager
def scripted(*script):
    """Each step is a text, a `Reply`, or a function from the prompt to either. The last step repeats."""
    endpoint, closing, turn = Endpoint(), threading.Event(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            with turn:
                endpoint.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
                endpoint.headers.append({name.lower(): value for name, value in self.headers.items()})
                step, prompt = script[min(len(endpoint.requests), len(script)) - 1], endpoint.prompts[-1]
            step = step(prompt) if callable(step) else step
            reply = Reply(step) if isinstance(step, str) else step
            if reply.silent:
                closing.wait()
                return
            body = _shaped(reply, self.path) if reply.body is None else reply.body
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in {"content-type": "application/json", **reply.headers}.items():
                    self.send_header(name, value)
                self.send_header("content-length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield endpoint
        finally:
            closing.set()
            server.shutdown()
