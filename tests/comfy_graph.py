"""Builds workflows for a real ComfyUI."""

import json
from uuid import uuid4

import numpy as np
from pictures import mask_of
from PIL import Image

from cropper_core import Box

CROP_OUTPUTS = ["images", "masks", "boxes", "scores", "preview", "crops", "notes"]
DETAIL_OUTPUTS = ["x", "y", "width", "height", "doubt", "padding_masks"]
_TEXTS = ("boxes", "scores", "notes", "text", "reply", "trace", "indices", "labels", *DETAIL_OUTPUTS[:-1])


class Graph:
    def __init__(self, comfy):
        self.comfy, self.nodes = comfy, {}

    def add(self, kind, **inputs):
        """The node's outputs, as links."""
        name = str(len(self.nodes))
        self.nodes[name] = {"class_type": kind, "inputs": inputs}
        return [[name, slot] for slot in range(16)]

    def load(self, *pictures):
        """An image and its mask; several pictures make a batch."""
        name = f"{uuid4()}.png"
        pictures[0].save(self.comfy.base / "input" / name, save_all=True, append_images=pictures[1:])
        return self.add("LoadImage", image=name)[:2]

    def mask(self, size, *boxes):
        pictures = [Image.fromarray(mask_of(size, box)).convert("RGB") for box in boxes]
        return self.add("ImageToMask", image=self.load(*pictures)[0], channel="red")[0]

    def auto_crop(self, image, ratio="free", **inputs):
        return dict(zip(CROP_OUTPUTS, self.add("CropperAutoCrop", image=image, ratio=ratio, **inputs), strict=False))

    def details(self, link, others=0):
        """The outputs from x to padding of the node that `link` comes from, after `others` of its own."""
        return {name: [link[0], slot] for slot, name in enumerate(DETAIL_OUTPUTS, start=len(CROP_OUTPUTS) + others)}

    def constraints(self, ratio="free", **inputs):
        return self.add("CropperConstraints", ratio=ratio, **inputs)[0]

    def run(self, **links):
        """Saves each link according to its name, and returns what came out. A blocked link gives nothing."""
        outputs = {}
        for name, link in links.items():
            if name in _TEXTS:
                outputs[name] = self.add("PreviewAny", source=link)
            elif name != "crops":
                image = self.add("MaskToImage", mask=link)[0] if name.endswith("masks") else link
                outputs[name] = self.add("SaveImage", images=image, filename_prefix=name)
        results = self.comfy.run(self.nodes)
        found = {name: results.get(link[0][0], []) for name, link in outputs.items()}
        return found | {"boxes": [Box(**json.loads(text)) for text in found.get("boxes", [])]}


def same_pixels(saved, expected):
    # Save Image truncates, which takes a level off some values.
    return saved.size == expected.size and np.abs(np.array(saved, int) - np.array(expected)).max() <= 1
