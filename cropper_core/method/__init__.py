"""The Cropper paper's method: retrieve examples, prompt a VLM, score its crops, and refine them."""
