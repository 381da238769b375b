"""OpenAI, and any server that speaks its Chat Completions API."""

from __future__ import annotations

from base64 import b64encode
from typing import Any

import openai

from ..errors import ReplyError
from . import ollama
from .endpoints import Endpoint
from .limits import limit_size
from .messages import Backend, Part, Refusal, Reply, Request

_SERVICE = "https://api.openai.com/v1"
_POLICY_CODES = ("content_policy_violation", "content_filter", "moderation_blocked")
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "user-agent", "content-type", "content-length"}


class Chat:
    def __init__(self, endpoint: Endpoint, temperature: float | None) -> None:
        self._endpoint, self._temperature = endpoint, temperature
        self._native: Backend | None = None
        self._client = openai.OpenAI(
            # With no key of ours, the SDK would send OPENAI_API_KEY.
            api_key=endpoint.key() or "none",
            base_url=endpoint.url or _SERVICE,
            timeout=endpoint.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not endpoint.on_this_machine,
                event_hooks={"request": [self._own_headers_only] if endpoint.url else [], "response": [limit_size]},
            ),
        )

    def _own_headers_only(self, request: Any) -> None:
        """The SDK adds an organisation, a project and custom headers from the environment, meant for OpenAI."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if key := self._endpoint.key():
            request.headers["Authorization"] = f"Bearer {key}"

    def send(self, request: Request) -> Reply:
        if self._native:
            return self._native.send(request)
        try:
            completion = self._client.chat.completions.create(**self._body(request))
        except openai.APITimeoutError:
            raise TimeoutError from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, ReplyError):
                raise ReplyError(str(error.__cause__)) from None
            raise Refusal(None, str(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            detail = str(error.body.get("message") or error.body) if isinstance(error.body, dict) else error.message
            if error.code in _POLICY_CODES:
                return Reply("", blocked=detail)
            wait = error.response.headers.get("retry-after")
            final = error.code == "insufficient_quota"
            raise Refusal(error.status_code, detail, wait, final) from None
        except ValueError:
            raise Refusal(200, "its answer isn't JSON") from None
        if getattr(completion, "system_fingerprint", None) == "fp_ollama":
            # This API of Ollama's drops what doesn't fit without a word, so the reply can't be trusted.
            self._native = ollama.Ollama(self._endpoint, self._temperature)
            return self.send(request)
        return _reply(completion)

    def _body(self, request: Request) -> dict[str, Any]:
        limit = "max_completion_tokens" if self._endpoint.backend == "openai" else "max_tokens"
        body: dict[str, Any] = {
            "model": self._endpoint.model,
            "messages": [{"role": "user", "content": [_content(part) for part in request.parts]}],
            limit: self._endpoint.max_tokens,
        }
        if request.schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body if self._temperature is None else body | {"temperature": self._temperature}


def _content(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{b64encode(part).decode()}"}}


def _reply(completion: Any) -> Reply:
    """The SDK checks nothing, and some servers send their errors with HTTP 200."""
    try:
        choice, usage = completion.choices[0], completion.usage
        if choice.finish_reason == "error":
            raise _refusal(getattr(choice, "error", "the model failed"))
        content = choice.message.content or ""
        filtered = "content filter" if choice.finish_reason == "content_filter" else ""
        return Reply(
            content if isinstance(content, str) else "".join(piece.get("text", "") for piece in content),
            int(getattr(usage, "prompt_tokens", 0) or 0),
            int(getattr(usage, "completion_tokens", 0) or 0),
            cut_off=choice.finish_reason == "length",
            blocked=str(choice.message.refusal or filtered),
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        raise _refusal(getattr(completion, "error", "its answer isn't a chat completion")) from None


def _refusal(error: object) -> Refusal:
    code = error.get("code") if isinstance(error, dict) else None
    return Refusal(code if isinstance(code, int) else 200, str(error))


def connect(endpoint: Endpoint, temperature: float | None, device: object) -> Backend:
    return Chat(endpoint, temperature)
