"""The ComfyUI nodes: a schema and a few lines each, over `cropper_core`."""
