"""Plumbing that knows nothing of pictures: options, storage, downloads, models, threads and memory."""
