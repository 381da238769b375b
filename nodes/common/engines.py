"""Loads the engine that a node's inputs name, and has it analyse the pictures of the node's jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple, Protocol, TypeVar

import torch

from ...cropper_core.constraints.value import Constraints
from ...cropper_core.engines import AnalysedImage, Engine, load_engine
from ...cropper_core.errors import CropperError, InputError, or_raise
from ...cropper_core.library.folder import Library
from ...cropper_core.search.options import KEYLESS_ENGINES
from ...cropper_core.support.options import require_choice
from ...cropper_core.support.threads import Result
from ...cropper_core.vlm.client import VLM
from . import host
from .libraries import filled
from .pairing import Place
from .repeats import first_of_repeats


class EngineChoice(NamedTuple):
    engine: str
    library: Library | None = None
    vlm: VLM | None = None
    instruction: str = ""

    def load(self) -> Engine:
        require_choice("engine", self.engine, KEYLESS_ENGINES)
        models, library = host.models(), filled(self.library)
        if self.vlm is not None:
            return load_engine(self.engine, models, vlm=self.vlm, library=library, instruction=self.instruction)
        if self.instruction.strip():
            raise InputError("Only a VLM can follow an instruction. Connect Load VLM, or clear the instruction.")
        return load_engine(self.engine, models, library=library)


class PictureJob(Protocol):
    @property
    def image(self) -> Place: ...


Job = TypeVar("Job", bound=PictureJob)


def run_on_analysed(
    work: Callable[[Job, AnalysedImage], Result],
    jobs: Sequence[Job],
    images: Sequence[torch.Tensor],
    engine_of: Callable[[Job], Engine],
    plan: Callable[[Job], Iterable[Constraints]] = lambda job: (),
) -> list[Result]:
    """`work` of each job, with its picture analysed. An error names the picture. `plan` gives a job's formats."""

    def work_on(ready: tuple[Job, AnalysedImage | CropperError]) -> Result:
        job, image = ready
        return work(job, or_raise(image))

    engines = set(map(engine_of, jobs))
    vlms = [engine.vlm for engine in engines]
    calls = max(engine.method.options.rounds + 1 if engine.method else 1 for engine in engines)
    places = [job.image for job in jobs]
    return host.run_each(work_on, _analysed(jobs, images, engine_of, plan), places, vlms, quick=True, calls=calls)


def _analysed(
    jobs: Sequence[Job],
    images: Sequence[torch.Tensor],
    engine_of: Callable[[Job], Engine],
    plan: Callable[[Job], Iterable[Constraints]],
) -> Iterator[tuple[Job, AnalysedImage | CropperError]]:
    """Neighbouring jobs of one engine share a batch, and those of one picture share its analysis."""
    firsts = first_of_repeats(images)
    for engine, own_jobs in groupby(jobs, engine_of):
        by_picture = groupby(own_jobs, lambda job: firsts[job.image.index])
        pictures = [(list(sharing), images[index]) for index, sharing in by_picture]
        for sharing, image in engine.analyse_each(pictures, lambda sharing, _: chain(*map(plan, sharing))):
            for job in sharing:
                yield job, image
