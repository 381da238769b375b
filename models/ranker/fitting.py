"""The training loop, and the measures that settings are chosen by."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import trange

from cropper_core.engines import Engine
from cropper_core.evaluation.cases import Case, head_cases, labelled_cases
from cropper_core.evaluation.datasets import read_dataset, read_heads
from cropper_core.evaluation.report import as_markdown
from cropper_core.evaluation.run import evaluate
from cropper_core.scorers.ranker.scorer import WEIGHTS, Ranker, TrainedLayers

from .rows import is_held_out

Net = TypeVar("Net", bound=nn.Module)


def parser_for(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="holds gaicd/, fcdb/ and heads.json")
    parser.add_argument("--work", type=Path, required=True, help="a folder for 6 GB of cached views")
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"), help="a folder of font families")
    parser.add_argument("--validate", action="store_true", help="hold a quarter out, measure on it, ship nothing")
    return parser


def fit(net: Net, loss_of: Callable[[Net], Tensor], steps: int, name: str, decay: float, rate: float = 4e-3) -> Net:
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    for _ in trange(steps, desc=name, mininterval=60):
        optimiser.zero_grad()
        loss_of(net).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 5)
        optimiser.step()
        schedule.step()
    return net.eval()


def weights_path(name: str, work: Path, validating: bool) -> Path:
    return work / f"held-out-{name}.safetensors" if validating else WEIGHTS[name]


def save(layers: TrainedLayers, path: Path) -> None:
    save_file({name: tensor.half().contiguous() for name, tensor in layers.state_dict().items()}, path)


def validate(name: str, weights: Path, data: Path) -> None:
    ranker, heads = Ranker.load(name, torch.device("cpu"), weights=weights), read_heads(data / "heads.json")
    cases: list[Case] = []
    for benchmark in ("gaicd", "fcdb"):
        for sample in read_dataset(benchmark, data / benchmark, "train"):
            if is_held_out(sample.path.name):
                cases += labelled_cases(benchmark, sample)
                cases += head_cases(sample.path, heads[sample.path]) if sample.path in heads else []
    for title, table in evaluate(cases, Engine(ranker)).items():
        print(as_markdown(title, table))
