"""Runs the batch step under Ray Data. Every machine must see both folders at the same paths."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Sequence
from typing import Any

from ...engines import Engine
from ...errors import CropperError, InputError
from .manifest import Record
from .step import Job, Step

_BATCH = 16


class _Worker:
    def __init__(self, step: Step, load: Callable[[], Engine]) -> None:
        self.step, self.engine = step, load()

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        jobs = map(Job.from_line, batch["line"])
        return {"line": ["".join(map(Record.to_line, records)) for records in self.step.run(self.engine, jobs)]}


def run_on_ray(
    step: Step, load: Callable[[], Engine], jobs: Sequence[Job], address: str
) -> Generator[list[Record], None, None]:
    """Each job's records, in any order. `address` is as `ray.init` takes it, unless Ray is connected already."""
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise InputError('Running under Ray needs `pip install "ray[data]"`.') from error
    try:
        if not ray.is_initialized():
            ray.init(address)
        resources = ray.cluster_resources()
        batches = -(-len(jobs) // _BATCH)
        gpus = int(resources.get("GPU", 0))
        workers = min(gpus or int(resources.get("CPU", 1)), batches)
        lines = ray.data.from_items([{"line": job.to_line()} for job in jobs], override_num_blocks=batches)
        done = lines.map_batches(
            _Worker,
            fn_constructor_args=(step, load),
            batch_size=_BATCH,
            compute=ray.data.ActorPoolStrategy(size=workers),
            num_gpus=min(gpus, 1),
        )
        for row in done.iter_rows():
            yield [Record(**json.loads(line)) for line in row["line"].splitlines()]
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise CropperError(f"Ray failed, and a rerun resumes. {error}") from error
