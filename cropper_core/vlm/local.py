"""A transformers model in this process. It reads the examples once, and can only write a valid reply."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

import torch
import transformers
from PIL import Image

from ..errors import ModelError, VLMError
from ..support.threads import checkpoint
from ..support.versions import OLDEST, how_to_upgrade, require_recent
from .decoding import ConstrainedDecoder, Transcript
from .endpoints import Endpoint
from .messages import Backend, Part, Reply, Request

DEFAULT_TEMPERATURE = 0.7
"""Any lower, and a model repeats one box."""

_SEAM = "<<seam>>"


class Weights(torch.nn.Module):
    """A wrapper that a host can move between devices, which a bare transformers model doesn't allow."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model, self.processor, self.lock = model, processor, Lock()
        self.prefix: tuple[object, Transcript] | None = None
        """The latest prefix, with the model's state after reading it."""
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.register_forward_pre_hook(lambda *_: checkpoint())


@lru_cache(maxsize=1)
def load_weights(name: str, dtype: torch.dtype) -> Weights:
    """On the CPU. A copy on disk is used without asking the hub."""
    _require_working_transformers()
    for offline in (True, False):
        guards = {"trust_remote_code": False, "local_files_only": offline}
        try:
            processor = transformers.AutoProcessor.from_pretrained(name, **guards)
            # Left open, a model's config could name an attention kernel to download and run.
            model = transformers.AutoModelForImageTextToText.from_pretrained(
                name, dtype=dtype, use_safetensors=True, attn_implementation="sdpa", **guards
            )
            break
        except Exception as error:  # Downloads, configs and checkpoints fail in many ways.
            if not offline:
                raise ModelError(f"Can't load the VLM {name}: {error}") from error
    images = processor.image_processor
    if getattr(images, "do_image_splitting", False):
        # Tiles of a thumbnail hold nothing new, and cost 17 times the tokens.
        images.do_image_splitting = False
        images.size = getattr(images, "max_image_size", images.size)
    return Weights(model.eval().requires_grad_(False), processor)


def _require_working_transformers() -> None:
    require_recent("transformers")
    # Beside a torch that is too old for it, transformers claims that there is none.
    if not transformers.is_torch_available():
        raise ModelError(
            f"The in-process VLM can't run: transformers {transformers.__version__} needs a newer torch than "
            f"{torch.__version__}. {how_to_upgrade('torch')} Or install transformers {OLDEST['transformers']}."
        )


class Local:
    def __init__(self, weights: Weights, temperature: float | None, device: torch.device) -> None:
        self.weights, self._device = weights, device
        self._temperature = DEFAULT_TEMPERATURE if temperature is None else temperature
        self.manage: Callable[[Weights], object] = lambda weights: weights.to(device)
        """Puts the weights on the device, before each request. A host that shares the device sets its own way."""

    def release_memory(self) -> None:
        """A host can't take back GPU memory that a KV cache holds, so that goes when a job ends."""
        if self._device.type != "cpu":
            self.weights.prefix = None

    def send(self, request: Request) -> Reply:
        with self.weights.lock:
            try:
                self.manage(self.weights)
                with torch.inference_mode():
                    return self._answer(request)
            except torch.cuda.OutOfMemoryError:
                self.weights.prefix = None
                raise VLMError("The local VLM ran out of memory. Use fewer examples, or a smaller model.") from None

    def _answer(self, request: Request) -> Reply:
        weights, processor = self.weights, self.weights.processor
        content = [
            {"type": "text", "text": self._inert(part)} if isinstance(part, str) else {"type": "image"}
            for part in request.parts
        ]
        content.insert(len(request.prefix), {"type": "text", "text": _SEAM})
        chat = [{"role": "user", "content": content}]
        switches = {"enable_thinking": False} if "enable_thinking" in str(processor.chat_template) else {}
        text = processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False, **switches)
        opening, rest = text.split(_SEAM)
        if weights.prefix is None or weights.prefix[0] != (request.prefix, self._device):
            weights.prefix, fresh = None, Transcript(weights.model)
            fresh.read(self._inputs(opening, request.prefix))
            weights.prefix = (request.prefix, self._device), fresh
        transcript = weights.prefix[1].fork()
        transcript.read(self._inputs(rest, request.rest))
        prompt_length = transcript.length
        writer = ConstrainedDecoder(transcript, processor.tokenizer, self._temperature, request.seed)
        return Reply(request.form.fill(writer.choose), prompt_length, transcript.length - prompt_length)

    def _inputs(self, text: str, parts: Sequence[Part]) -> dict[str, torch.Tensor]:
        images = [Image.open(io.BytesIO(part)) for part in parts if isinstance(part, bytes)]
        inputs = self.weights.processor(
            text=[text], images=[images] if images else None, add_special_tokens=False, return_tensors="pt"
        )
        return dict(inputs.to(self._device, self.weights.model.dtype))

    def _inert(self, text: str) -> str:
        """Users' text must not open an image or end the turn."""
        for token in (_SEAM, *self.weights.processor.tokenizer.get_added_vocab()):
            if token.startswith(("<", "[")):
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text


def connect(endpoint: Endpoint, temperature: float | None, device: torch.device) -> Backend:
    if device.type == "cpu":
        dtype = torch.float32
    elif device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        dtype = torch.bfloat16
    else:
        dtype = torch.float16
    return Local(load_weights(endpoint.model, dtype), temperature, device)
