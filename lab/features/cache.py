"""Features of stored photos, kept by the digest of their pixels."""

import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from lab.errors import LabError
from lab.tensors import Tensors, read_tensors, write_tensors


def cached_files(folder: Path) -> Iterator[Tensors]:
    """A damaged file is removed, so that what it held is computed again."""
    for file in sorted(folder.glob("*.safetensors")):
        try:
            yield read_tensors(file)
        except (LabError, FileNotFoundError):
            file.unlink(missing_ok=True)


def read_cached(folder: Path) -> dict[str, np.ndarray]:
    cached: dict[str, np.ndarray] = {}
    for shard in cached_files(folder):
        digests = [row.tobytes().hex() for row in shard["digests"].numpy()]
        cached.update(zip(digests, shard["features"].numpy(), strict=True))
    return cached


def add_to_cache(folder: Path, digests: Sequence[str], features: np.ndarray) -> None:
    """Each call writes a file of its own, so that several workers can share the cache."""
    keys = torch.tensor([list(bytes.fromhex(digest)) for digest in digests], dtype=torch.uint8)
    shard = {"digests": keys, "features": torch.from_numpy(features)}
    write_tensors(folder / f"{secrets.token_hex(8)}.safetensors", shard)
