"""Measures a cropper on the public benchmarks."""
