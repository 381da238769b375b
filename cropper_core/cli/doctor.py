"""`cropper doctor`"""

from __future__ import annotations

import secrets
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version

import torch

from .. import __version__
from ..constraints.space import crop_space
from ..constraints.value import Constraints
from ..errors import CropperError, VLMError
from ..evaluation.device_check import LEAST_AGREEMENT, SIDE, check_device
from ..imaging.pixels import as_pixels, size_of
from ..library.folder import open_library
from ..method.prompts import Prompt
from ..method.proposers import refiner
from ..method.retrieval import Query, retrieve
from ..scorers.aesthetic import HEAD_WEIGHTS
from ..scorers.encoders import CLIP_WEIGHTS
from ..scorers.ranker.backbone import STOCK_WEIGHTS
from ..subjects.words import OWL_MERGES, OWL_VOCABULARY, OWL_WEIGHTS
from ..support.downloads import StockFile
from ..support.models import Models
from ..support.storage import home
from ..support.versions import OLDEST, require_recent
from ..vlm.client import VLM, chosen_endpoint
from ..vlm.endpoints import BUILT_IN, Endpoints, endpoints, endpoints_file

_PACKAGES = ("torch", "numpy", "pillow", "open_clip_torch", "transformers", "openai", "google-genai", "requests")
_OPTIONAL = {
    "faiss-cpu": "a faster search of large libraries, on Linux",
}
_TIMED = ("fast", "best")
_FILES = {
    "ranker's back bone": STOCK_WEIGHTS,
    "CLIP": CLIP_WEIGHTS,
    "LAION head": HEAD_WEIGHTS,
    "OWL-ViT": OWL_WEIGHTS,
    "OWL-ViT's vocabulary": OWL_VOCABULARY,
    "OWL-ViT's merges": OWL_MERGES,
}


def run(options: Namespace) -> int:
    """Touches the network only to ask the VLM that the user names, or for the model of an engine to be timed."""
    problems = 0

    def check(name: str, finding: Callable[[], str]) -> None:
        nonlocal problems
        try:
            print(f"ok       {name}: {finding()}", flush=True)
        except CropperError as error:
            problems += 1
            print(f"PROBLEM  {name}: {error}", flush=True)

    def each_endpoint() -> str:
        known = endpoints()
        for name in known:
            check(f"endpoint {name}", partial(_endpoint, known, name))
        if known.stray:
            raise VLMError(known.stray)
        path = endpoints_file()
        return str(path) if path.exists() else f"{path} (there is none; the built-in endpoints need none)"

    models = Models.on(options.device)
    print(f"Cropper {__version__} on Python {sys.version.split()[0]}, {models.device}. Its files are in {home()}.")
    for package in (*_PACKAGES, *_OPTIONAL):
        check(package, partial(_package, package))
    for name, file in _FILES.items():
        check(name, partial(_weights, file))
    check("library", partial(_library, options.library))
    check("endpoints file", each_endpoint)
    if options.benchmark is not None:
        for engine in options.benchmark or _TIMED:
            check(f"engine {engine}", partial(_benchmark, engine, models.device))
    if options.vlm or options.vlm_url:
        check("test question", partial(_question, options, models.device))
    else:
        print("No VLM was contacted. `cropper doctor --vlm NAME` asks one to crop a sample picture.")
    return 1 if problems else 0


def _package(name: str) -> str:
    try:
        found = version(name)
    except PackageNotFoundError:
        if name in _OPTIONAL:
            return f"not installed; `pip install {name}` adds {_OPTIONAL[name]}"
        raise CropperError(f"not installed. Run `pip install {name}`.") from None
    if name in OLDEST:
        require_recent(name)
    return found


def _weights(file: StockFile) -> str:
    path = file.on_disk()
    if path and file is HEAD_WEIGHTS:
        HEAD_WEIGHTS.read()
    return str(path or "not here yet; it is downloaded on first use")


def _library(folder: str | None) -> str:
    library = open_library(folder)
    for example in library:
        library.thumbnail(example)
        for subject in {label.subject for label in example.labels if label.subject is not None}:
            library.mask(example, subject)
    return f"{len(library)} examples in {library.folder}, all readable"


def _endpoint(known: Endpoints, name: str) -> str:
    endpoint = known[name]
    try:
        key = "a key is set" if endpoint.key() else "no key"
    except VLMError as error:
        if endpoint.name in BUILT_IN and not endpoint.written_key:
            return f"not set up. {error}"
        raise
    return ", ".join(filter(None, [endpoint.backend, endpoint.url, endpoint.model or "no default model", key]))


def _benchmark(engine: str, device: torch.device) -> str:
    report = check_device(engine, device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    findings = [f"{report.pictures_a_second:.0f} pictures a second at {SIDE} px on {name}"]
    if report.from_main_memory is not None:
        findings.append(f"{report.from_main_memory:.0f} from main memory")
    if report.peak_bytes is not None:
        findings.append(f"at most {report.peak_bytes / 1e9:.2f} GB of its memory")
    if report.agreement is not None:
        findings.append(f"IoU {report.agreement:.3f} with the CPU's crops")
        if report.agreement < LEAST_AGREEMENT:
            raise CropperError(f"{', '.join(findings)}, which is under {LEAST_AGREEMENT}. Please report this.")
    return ", ".join(findings)


def _question(options: Namespace, device: torch.device) -> str:
    # A new seed each time, since a cached reply would prove nothing.
    vlm = VLM(chosen_endpoint(options.vlm, options.vlm_url, options.vlm_model), device, seed=secrets.randbits(63))
    library = open_library()
    query = Query.of(as_pixels(library.thumbnail(library.example(0))), Constraints())
    prompt = Prompt(query, retrieve(library, library.embeddings[0], query, 2, unseen=True))
    space = crop_space(size_of(query.pixels), query.constraints)
    proposal = refiner(prompt, vlm).propose(space, [])
    return f"{vlm.endpoint.model} gave {len(proposal.candidates)} boxes. {proposal.usage}"
