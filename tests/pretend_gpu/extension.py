"""Gives a real ComfyUI the pretend GPU, with nodes that look at what is on it."""

import gc
import json

import torch
from aiohttp import web
from comfy import model_management
from comfy.cli_args import args
from comfy.model_patcher import ModelPatcher
from comfy_api.latest import ComfyExtension, io, ui
from server import PromptServer

from .device import GPU, for_new_threads, traffic

settings = {}


def free_memory(device=None, torch_free_too=False):
    free = settings.get("capacity", 2**40) - sum(model.loaded_size() for model in model_management.loaded_models())
    return (free, 0) if torch_free_too else free


def place_of(patcher):
    devices = " ".join(sorted({part.device.type for part in patcher.model.state_dict().values()}))
    return f"{devices}, unknown to ComfyUI" if GPU.type in devices and not patcher.loaded_size() else devices


def name_of(model):
    """The two rankers go by their back bones."""
    return type(getattr(model, "backbone", model)).__name__


async def traffic_since_asked(request):
    counts = dict(traffic)
    traffic.clear()
    return web.json_response(counts)


async def restart_with(request):
    """As a restart with other flags would, in far less time."""
    settings.clear()
    settings.update(await request.json())
    args.gpu_only = settings.get("gpu_only", False)
    model_management.vram_state = model_management.VRAMState[settings.get("vram", "NORMAL_VRAM")]
    return web.json_response({})


class Devices(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        inputs = [io.AnyType.Input("tensors")]
        return io.Schema("PretendDevices", inputs=inputs, is_input_list=True, is_output_node=True)

    @classmethod
    def execute(cls, tensors):
        return io.NodeOutput(ui=ui.PreviewText(" ".join(sorted({tensor.device.type for tensor in tensors}))))


class Sampler(io.ComfyNode):
    """Asks for `lacking` more bytes than are free, as a sampler does, then says where each model's weights are."""

    @classmethod
    def define_schema(cls):
        return io.Schema("PretendSampler", inputs=[io.Int.Input("lacking", max=2**50)], is_output_node=True)

    @classmethod
    def fingerprint_inputs(cls, lacking):
        return float("nan")

    @classmethod
    def execute(cls, lacking):
        model_management.free_memory(free_memory() + lacking, GPU)
        patchers = [each for each in gc.get_objects() if issubclass(type(each), ModelPatcher)]
        places = {name_of(patcher.model): place_of(patcher) for patcher in patchers}
        return io.NodeOutput(ui=ui.PreviewText(json.dumps(places)))


class PlantedMix(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("PretendPlantedMix", inputs=[io.Image.Input("image")], outputs=[io.Image.Output()])

    @classmethod
    def execute(cls, image):
        return io.NodeOutput(image * torch.ones(3))


class PlantedMask(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("PretendPlantedMask", inputs=[io.Image.Input("image")], outputs=[io.Mask.Output()])

    @classmethod
    def execute(cls, image):
        return io.NodeOutput(torch.zeros(image.shape[:3]))


class PretendGPU(ComfyExtension):
    async def on_load(self):
        # The thread that runs the nodes starts after the packs have loaded.
        for_new_threads().start()
        model_management.get_torch_device = lambda: GPU
        model_management.get_free_memory = free_memory
        PromptServer.instance.routes.post("/pretend")(restart_with)
        PromptServer.instance.routes.get("/pretend")(traffic_since_asked)

    async def get_node_list(self):
        return [Devices, Sampler, PlantedMix, PlantedMask]
