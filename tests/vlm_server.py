"""A scripted VLM on loopback that speaks OpenAI's, Gemini's and Ollama's protocols."""

import json
from base64 import urlsafe_b64decode
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

KEY = "dummy-canary-0123456789"
BACKENDS = ["gemini", "openai", "compatible", "ollama"]
SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def boxes(*edges):
    """A reply from edges that run to 1000."""
    return json.dumps({"crops": [dict(zip(("left", "top", "right", "bottom"), box, strict=True)) for box in edges]})


@dataclass
class Say:
    text: str = ""
    finish: str = "stop"
    after: float = 0
    fingerprint: str | None = None


@dataclass
class Raw:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def parts(self):
        """Text and JPEG bytes, in order."""
        if "contents" in self.body:
            return [
                p.get("text") or urlsafe_b64decode(p["inlineData"]["data"]) for p in self.body["contents"][0]["parts"]
            ]
        messages = self.body["messages"]
        if "options" in self.body:
            return [part for m in messages for part in [*map(urlsafe_b64decode, m.get("images", [])), m["content"]]]
        return [p.get("text") or urlsafe_b64decode(p["image_url"]["url"].split(",")[1]) for p in messages[0]["content"]]

    @property
    def text(self):
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self):
        return [part for part in self.parts if isinstance(part, bytes)]


def ollama_that_counts(reply, image_tokens=1066):
    """A step that overflows as Ollama does from 0.30, which spends a little over 1,024 tokens an image."""

    def step(call):
        tokens, context = len(call.images) * image_tokens + len(call.text) // 2, call.body["options"]["num_ctx"]
        if tokens <= context:
            return reply
        message = f"request ({tokens} tokens) exceeds the available context size ({context} tokens), try increasing it"
        return Raw(400, {"error": json.dumps({"error": {"code": 400, "message": message}})})

    return step


def spoken(path, say):
    if "generateContent" in path:
        if say.finish == "blocked":
            return {"promptFeedback": {"blockReason": "SAFETY"}}
        finish = {"stop": "STOP", "length": "MAX_TOKENS"}.get(say.finish, say.finish)
        candidate = {"content": {"role": "model", "parts": [{"text": say.text}]}, "finishReason": finish}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 700, "candidatesTokenCount": 30}}
    message = {"role": "assistant", "content": say.text}
    if path == "/api/chat":
        return {"message": message, "done": True, "done_reason": say.finish, "prompt_eval_count": 700, "eval_count": 30}
    choice = {"index": 0, "message": message, "finish_reason": say.finish.replace("blocked", "content_filter")}
    usage = {"prompt_tokens": 700, "completion_tokens": 30}
    return {"choices": [choice], "usage": usage, "system_fingerprint": say.fingerprint}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(Raw(200, {"version": self.server.ollama_version}))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self.answer(Raw(200, {"capabilities": server.capabilities}))
        call = Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        server.calls.append(call)
        step = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        step = step(call) if callable(step) else step
        if not isinstance(step, Raw):
            say = Say(step) if isinstance(step, str) else step
            server.closing.wait(say.after)
            step = Raw(200, spoken(self.path, say))
        self.answer(step)

    def answer(self, raw):
        body = {"error": {"code": raw.status, "message": "no"}} if raw.body is None else raw.body
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(OSError):
            self.send_response(raw.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **raw.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_server():
    """Set `.script` to the answers in turn, of which the last repeats. `.calls` holds what was asked."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.calls, server.closing = f"http://127.0.0.1:{server.server_port}", [], Event()
        server.script = [boxes((0, 0, 900, 900), (100, 0, 1000, 950))]
        server.ollama_version, server.capabilities = "0.24.0", ["completion", "vision"]
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def set_up_endpoints(home, url, extra=""):
    sections = [
        f"[{name}]\nbackend = {name}\nurl = {url}{'/v1' * (name in ('openai', 'compatible'))}\n"
        f"model = test-model\nkey = {KEY}\n{extra}\n"
        for name in BACKENDS
    ]
    (home / "endpoints.ini").write_text("".join(sections))
