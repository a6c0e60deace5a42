"""Scans of a dataset's scenes, kept on disk so that a refit reads no photo again."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lab import progress
from lab.errors import LabError
from lab.features.cache import cached_files
from lab.locating.eyes import Cells, Eye
from lab.locating.scanner import LIMITS, Scan, Scanner, View, survey
from lab.locating.scenes import Scene
from lab.tensors import read_tensors, write_tensors
from lab.threads import chunks, map_in_threads

SURVEYED_TILES, BATCH_TILES = 64, 16


class ScanStore:
    """`folder` is this eye's and this tiling's alone."""

    def __init__(self, folder: Path, eye: Callable[[], Eye], scenes: Sequence[Scene]) -> None:
        self._eye = eye
        self._is_tiled = any(scene.tiling.tiles > 1 for scene in scenes)
        surveyed: list[Scene] = []
        scans: list[Scan] = []
        if not (projection := next(cached_files(folder), None)):
            progress.report(0, "Learning how places differ")
            shuffled = sorted(scenes, key=lambda scene: scene.key)  # as good as random
            surveyed = shuffled[: max(4, SURVEYED_TILES // shuffled[0].tiling.tiles)]
            projection, scans = survey(eye(), _views(surveyed), not self._is_tiled)
            write_tensors(folder / "projection.safetensors", projection)
        self.projection = projection
        digest = hashlib.sha256(projection["fine_axes"].numpy().tobytes()).hexdigest()
        self._folder = folder / digest[:12]
        self._write(surveyed, scans)

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self._eye(), self.projection)

    def _file(self, scene: Scene) -> Path:
        return self._folder / f"{scene.key}.safetensors"

    def fill(self, scenes: Sequence[Scene]) -> None:
        missing = [scene for scene in scenes if not self._file(scene).exists()]
        size = max(1, BATCH_TILES // max(scene.tiling.tiles for scene in scenes))
        for batch in chunks(progress.track(missing, len(missing), "Scanning photos"), size):
            self._compute(batch)

    def _compute(self, scenes: Sequence[Scene]) -> None:
        self._write(scenes, self._scanner.scan(_views(scenes), not self._is_tiled))

    def _write(self, scenes: Sequence[Scene], scans: Sequence[Scan]) -> None:
        for scene, (cells, whole) in zip(scenes, scans, strict=True):
            packed = {
                name: (part * (127 / LIMITS[name])).round().char()
                for name, part in cells._asdict().items()
            }
            write_tensors(self._file(scene), packed | ({} if whole is None else {"whole": whole}))

    def scan(self, scene: Scene) -> Scan:
        """A missing or damaged file is made again."""
        with suppress(LabError, FileNotFoundError):
            return self._read(scene)
        self._compute([scene])
        return self._read(scene)

    def _read(self, scene: Scene) -> Scan:
        stored = read_tensors(self._file(scene))
        parts = (stored[name].float().mul_(LIMITS[name] / 127) for name in Cells._fields)
        return Scan(Cells(*parts), stored.get("whole"))


def _views(scenes: Sequence[Scene]) -> list[View]:
    return list(map_in_threads(lambda scene: (scene.load(), scene.tiling), scenes))
