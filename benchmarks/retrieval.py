"""Times the search of a library of 200,000 examples, and measures its recall against the exact search.

python -m benchmarks.retrieval LIBRARY

The embeddings are synthetic: each is one of LIBRARY's own, mixed with noise that has their covariance.
The queries are 100 of LIBRARY's embeddings that were left out of that.
"""

from __future__ import annotations

import sys
from time import perf_counter

import numpy as np

from cropper_core.library.folder import open_library
from cropper_core.library.index import Index

EXAMPLES, QUERIES, TOP = 200_000, 100, 10


def main(folder: str) -> None:
    queries, real = np.split(open_library(folder).embeddings, [QUERIES])
    random, mean = np.random.default_rng(0), real.mean(axis=0)
    noise = random.multivariate_normal(0 * mean, np.cov(real.T), EXAMPLES).astype(np.float32)
    rows = mean + 0.8 * (random.choice(real, EXAMPLES) - mean) + 0.6 * noise
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)

    start = perf_counter()
    exact = [np.argpartition(-(rows @ query), TOP)[:TOP] for query in queries]
    print(f"exact search: {1000 * (perf_counter() - start) / QUERIES:.1f} ms a query")
    start = perf_counter()
    index = Index(rows)
    print(f"index: built in {perf_counter() - start:.1f} s")
    start = perf_counter()
    found = [index.nearest(query, TOP) for query in queries]
    print(f"index: {1000 * (perf_counter() - start) / QUERIES:.1f} ms a query")
    print(f"index: recall@{TOP} {np.mean(list(map(np.isin, found, exact))):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
