"""Stops reading a server's answer once it is too large to be a reply."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..errors import ReplyError

MAX_ANSWER_BYTES = 8 * 2**20


def limit_size(response: Any, **_: object) -> None:
    """A response hook for httpx and for requests. Neither has a limit, and each reads a body through one method."""
    name = "iter_bytes" if hasattr(response, "iter_bytes") else "iter_content"
    chunks_of = getattr(response, name)

    def limited(*arguments: Any, **options: Any) -> Iterator[bytes]:
        size = 0
        for chunk in chunks_of(*arguments, **options):
            if (size := size + len(chunk)) > MAX_ANSWER_BYTES:
                response.close()
                raise ReplyError(
                    f"The VLM's answer is over the limit of {MAX_ANSWER_BYTES // 2**20} MB, so it isn't read."
                )
            yield chunk

    setattr(response, name, limited)
