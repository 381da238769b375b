"""Tries a server again while that may help, and says what went wrong when it won't."""

from __future__ import annotations

import logging
import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from email.utils import parsedate_to_datetime

from ..errors import RequestError, VLMError
from ..support.threads import Result, pause, within
from .endpoints import UNNAMED, Endpoint, endpoints_file
from .messages import Refusal

ATTEMPTS = 4
LONGEST_WAIT = 60

_FIRST_WAIT = 0.5
_PASSING = (None, 408, 429, 500, 502, 503, 504, 529)
_THIS_REQUEST = (200, 400, 413, 422)
_LONGEST_DETAIL = 400

logger = logging.getLogger(__name__)


def persist(
    endpoint: Endpoint, send: Callable[[], Result], announced: Callable[[str], AbstractContextManager[None]]
) -> Result:
    """Each wait takes place inside `announced`, which is given a sentence about it."""
    kind = VLMError
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return within(endpoint.timeout, send)
        except TimeoutError:
            # The server may still be working on it, and charging for it, so it isn't asked again.
            problem = f"gave no reply within {endpoint.timeout:g} s. {endpoint.how_to_raise('timeout')}."
            kind = RequestError
            break
        except Refusal as refusal:
            status = refusal.status
            problem = _explained(refusal, endpoint)
            wait = _seconds(refusal.retry_after)
            if refusal.final or status not in _PASSING:
                kind = RequestError if status in _THIS_REQUEST else VLMError
                break
        if wait is None:
            wait = _FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(1, 1.25)
        if wait > LONGEST_WAIT:
            problem += f" It asks to wait {wait:.0f} s."
            break
        if attempt == ATTEMPTS:
            problem += f" It was tried {ATTEMPTS} times."
            break
        notice = (
            f"The VLM {endpoint.name!r} {_hold_up(status)}. "
            f"Waiting {round(wait, 1):g} s before try {attempt + 1} of {ATTEMPTS}."
        )
        # Python shows a warning even where nobody has set up logging.
        logger.warning("Cropper: %s", notice)
        with announced(notice):
            pause(wait)
    # Raised out here, the error has no SDK's error attached, whose request holds the key.
    raise kind(f"The VLM {endpoint.name!r} {problem}")


def without_key(text: str, endpoint: Endpoint) -> str:
    key = endpoint.key()
    # Local servers are given stand-ins such as "x" or "1234", which are no secret and occur in replies.
    return text.replace(key, "[key]") if len(key) >= 6 else text


def _hold_up(status: int | None) -> str:
    if status is None:
        return "can't be reached"
    return f"{'is over its rate limit' if status == 429 else 'is busy or failing'} (HTTP {status})"


def _explained(refusal: Refusal, endpoint: Endpoint) -> str:
    status = refusal.status
    one_line = " ".join(without_key(str(refusal), endpoint).split())
    detail = one_line[:_LONGEST_DETAIL].rstrip(".")
    if status is None:
        place = f" at {endpoint.url}" if endpoint.url else ""
        return f"can't be reached{place} ({detail}). Check the connection, and that its server is running."
    if status in (401, 403) and not endpoint.key():
        return f"denied access (HTTP {status}): {detail}. {_how_to_sign_in(endpoint)}"
    if status == 401:
        # Servers quote part of a wrong key.
        return "refused the key (HTTP 401). Check that it has the right one."
    if 300 <= status < 400:
        return f"redirects to another address (HTTP {status}), which isn't followed. Set its url to the final one."
    hint = " Check the model's name, and the URL, which mostly ends in /v1." if status == 404 else ""
    return f"gave an error (HTTP {status}): {detail}.{hint}"


def _how_to_sign_in(endpoint: Endpoint) -> str:
    if endpoint.backend == "vertex":
        return "Run `gcloud auth application-default login`, with an account that may use Vertex AI in its project."
    start = "make it an endpoint with" if endpoint.name == UNNAMED else "give it"
    return f"No key was sent. If it needs one, {start} a key or a key_variable in {endpoints_file()}."


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds or a date."""
    if retry_after:
        with suppress(ValueError):
            return max(0.0, float(retry_after))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
