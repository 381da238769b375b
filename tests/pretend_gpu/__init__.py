"""A GPU for tests that have none. `device` is the GPU, and this folder is also a node pack that gives it to ComfyUI."""


async def comfy_entrypoint():
    from .extension import PretendGPU

    return PretendGPU()
