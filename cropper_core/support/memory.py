"""Works through a batch on an accelerator whose memory may run out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch

from ..errors import ModelError
from .threads import Item, Result, checkpoint


def in_batches(work: Callable[[Sequence[Item]], Result], items: Sequence[Item], size: int) -> list[Result]:
    """`work` of each run of up to `size` items. When memory runs out, the runs are halved."""
    results, start = [], 0
    while start < len(items):
        checkpoint()
        batch = items[start : start + size]
        try:
            results.append(work(batch))
            start += len(batch)
            continue
        except RuntimeError as error:
            # MPS has no error type of its own.
            if not (isinstance(error, torch.cuda.OutOfMemoryError) or "out of memory" in str(error)):
                raise
        # Outside the handler, since its traceback holds on to the failed batch's tensors.
        torch.cuda.empty_cache()
        if not (size := len(batch) // 2):
            raise ModelError("The GPU is out of memory, even for one image. Free some, or use the device cpu.")
    return results
