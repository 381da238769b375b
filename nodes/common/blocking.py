"""Ends a branch of the workflow quietly when every picture was skipped."""

from __future__ import annotations

from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker


def output_of(*values: Any, ui: dict[str, Any] | None = None) -> io.NodeOutput:
    """An empty list would crash the next node, so that node isn't run instead."""
    return io.NodeOutput(*map(_blocked_if_empty, values), ui=ui)


def _blocked_if_empty(value: Any) -> Any:
    return ExecutionBlocker(None) if isinstance(value, list) and not value else value
