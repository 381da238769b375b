"""Gemini through google-genai, with a key or on Vertex AI."""

from __future__ import annotations

import re

from google import genai
from google.auth.exceptions import GoogleAuthError
from google.genai import errors, types

from ..errors import ReplyError, VLMError
from .endpoints import Endpoint
from .limits import limit_size
from .messages import Backend, Refusal, Reply, Request

_SERVICE = "https://generativelanguage.googleapis.com/"
_FINISHED = (None, "STOP", "MAX_TOKENS", "FINISH_REASON_UNSPECIFIED")


class Gemini:
    def __init__(self, endpoint: Endpoint, temperature: float | None) -> None:
        # The name becomes part of the URL that the key is sent to.
        if not re.fullmatch(r"(\w[\w.@-]*/)*\w[\w.@-]*", endpoint.model):
            raise VLMError(f"{endpoint.model!r} isn't the name of a Gemini model.")
        self._endpoint, self._temperature = endpoint, temperature
        options = types.HttpOptions(
            base_url=endpoint.url or (_SERVICE if endpoint.backend == "gemini" else None),
            # Preview models and the -latest aliases are missing from v1.
            api_version=None if endpoint.backend == "vertex" else "v1beta",
            timeout=round(1000 * endpoint.timeout),
            # A redirect would take the key's header to another host.
            client_args={
                "follow_redirects": False,
                "trust_env": not endpoint.on_this_machine,
                "event_hooks": {"response": [limit_size]},
            },
        )
        if endpoint.backend == "vertex":
            project, location = endpoint.project, endpoint.location
            self._client = genai.Client(vertexai=True, project=project, location=location, http_options=options)
        else:
            self._client = genai.Client(vertexai=False, api_key=endpoint.key(), http_options=options)

    def send(self, request: Request) -> Reply:
        parts = [
            types.Part(text=part) if isinstance(part, str) else types.Part.from_bytes(data=part, mime_type="image/jpeg")
            for part in request.parts
        ]
        config = types.GenerateContentConfig(
            temperature=self._temperature,
            max_output_tokens=self._endpoint.max_tokens,
            response_mime_type="application/json" if request.schema else None,
            response_json_schema=request.schema,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        try:
            response = self._client.models.generate_content(
                model=self._endpoint.model, contents=types.Content(role="user", parts=parts), config=config
            )
        except errors.APIError as error:
            # Gemini gives the wait in the body more often than in the header.
            delay = re.search(r"retryDelay\W+([\d.]+)s", str(error.details))
            wait = getattr(error.response, "headers", {}).get("retry-after") or (delay[1] if delay else None)
            raise Refusal(getattr(error.response, "status_code", error.code), str(error.message), wait) from None
        except GoogleAuthError as error:
            raise VLMError(
                f"Can't sign in to Vertex AI ({type(error).__name__}). Run `gcloud auth application-default login`."
            ) from None
        except ReplyError:
            raise
        except ValueError:
            raise Refusal(200, "its answer isn't one of Gemini's") from None
        except Exception as error:  # The SDK passes on the errors of its HTTP library, which varies by version.
            if type(error).__name__ == "ReadTimeout":
                raise TimeoutError from None
            raise Refusal(None, f"{type(error).__name__}: {error}") from None
        return _reply(response)


def _reply(response: types.GenerateContentResponse) -> Reply:
    finish = response.candidates[0].finish_reason if response.candidates else None
    block = response.prompt_feedback.block_reason if response.prompt_feedback else None
    reason = block or (None if finish in _FINISHED else finish)
    usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
    return Reply(
        response.text or "",
        usage.prompt_token_count or 0,
        (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
        cut_off=finish == "MAX_TOKENS",
        blocked=reason.value if reason else "",
    )


def connect(endpoint: Endpoint, temperature: float | None, device: object) -> Backend:
    return Gemini(endpoint, temperature)
