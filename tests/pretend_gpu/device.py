"""Tensors stay in main memory, but those sent to `GPU` are marked, and torch's rules about devices are enforced.

It plays Apple's MPS, the strictest: the rules are CUDA's, and there is no float64.
"""

from collections import Counter
from contextlib import contextmanager
from threading import Thread
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("mps", 0)

traffic = Counter()
"""Uploads, downloads, and calls that would launch a kernel. A number that is read is a download."""

_PROPERTIES_ON_GPU = {"device": GPU, "is_cpu": False, "is_mps": True}
_NO_NEW_TENSOR = {"__set__", "__setitem__", "copy_", "is_set_to", "_has_compatible_shallow_copy_type", "_parse_to"}
_READ = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__"}
_FOLLOW_THE_FIRST = {"__getitem__", "view_as", "expand_as", "reshape_as", "new_tensor"}


def on_gpu(tensor):
    # The mark is on the storage, so that views and parameters share it.
    return getattr(tensor.untyped_storage(), "on_pretend_gpu", False)


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _marked(result):
    for tensor in _tensors(result):
        if tensor.dtype == torch.float64:
            raise TypeError("The pretend GPU has no float64.")
        tensor.untyped_storage().on_pretend_gpu = True
    return result


def _moved(tensor, to_gpu, made_there=False):
    if on_gpu(tensor) == to_gpu:
        return tensor
    traffic["kernels" if made_there else "uploads" if to_gpu else "downloads"] += 1
    return _marked(tensor.clone()) if to_gpu else tensor.clone()


def _to(tensor, *args, copy=False, **kwargs):
    if args and isinstance(args[0], torch.Tensor):
        to_gpu, dtype, layout = on_gpu(args[0]), args[0].dtype, None
    else:
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = on_gpu(tensor) if device is None else device.type == GPU.type
    converted = tensor.to(dtype=dtype, copy=copy, memory_format=layout or torch.preserve_format)
    return _moved(converted, to_gpu)


def _mixed(name, args, kwargs):
    if name in ("__getitem__", "__setitem__"):
        indices, values = _tensors(args[1]), _tensors(args[2:])
        if not on_gpu(args[0]) and any(on_gpu(index) and index.ndim for index in indices):
            return True
        # Assigning to a slice is a copy, which may cross devices.
        involved = [args[0], *values] if indices else []
    else:
        involved = [] if name in _NO_NEW_TENSOR | _FOLLOW_THE_FIRST else _tensors(args, kwargs)
    # A single number on the CPU goes with anything.
    return any(map(on_gpu, involved)) and any(tensor.ndim and not on_gpu(tensor) for tensor in involved)


def _count(name, given, result):
    storages = {tensor.untyped_storage().data_ptr() for tensor in given if on_gpu(tensor)}
    if not storages:
        return
    writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    if name in _READ:
        traffic["downloads"] += 1
    elif name == "new_tensor":
        traffic["uploads"] += 1
    elif writes or any(tensor.untyped_storage().data_ptr() not in storages for tensor in _tensors(result)):
        traffic["kernels"] += 1


class _Rules(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__":
            wanted = getattr(function.__self__, "__name__", None)
            return _PROPERTIES_ON_GPU[wanted] if wanted in _PROPERTIES_ON_GPU and on_gpu(args[0]) else function(*args)
        if name == "to":
            return _to(*args, **kwargs)
        if name == "cpu":
            return _to(args[0], "cpu")
        if name == "type_as":
            return _to(*args)
        if name in ("numpy", "__array__") and on_gpu(args[0]) and not kwargs.get("force"):
            raise TypeError("Can't convert a tensor on the pretend GPU to numpy.")
        if name != "_parse_to" and kwargs.get("device") is not None:
            device = torch.device(kwargs["device"])
            to_gpu = device.type == GPU.type
            return _moved(function(*args, **kwargs | {"device": "cpu" if to_gpu else device}), to_gpu, name != "tensor")
        if _mixed(name, args, kwargs):
            raise RuntimeError(f"{name} was given tensors on both the pretend GPU and the CPU.")
        result = function(*args, **kwargs)
        _count(name, _tensors(args, kwargs), result)
        sources = args[:1] if name in _FOLLOW_THE_FIRST else _tensors(args, kwargs)
        return _marked(result) if name not in _NO_NEW_TENSOR and any(map(on_gpu, sources)) else result


def for_new_threads():
    """A patch. A mode holds only for the thread that entered it."""
    run = Thread.run

    def run_by_the_rules(thread):
        with _Rules():
            run(thread)

    return patch.object(Thread, "run", run_by_the_rules)


@contextmanager
def pretend_gpu():
    with for_new_threads(), _Rules():
        yield GPU
