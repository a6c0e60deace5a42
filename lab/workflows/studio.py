"""Play with a trained generator: steer it, morph, vary a photo, and swap surfaces."""

import io
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from PIL import Image

from lab.data.dataset import Dataset
from lab.data.decode import decode
from lab.data.photos import Photo, square
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.generators.finisher import sample_source
from lab.generators.runs import Run
from lab.generators.sampler import DIRECTIONS, Sampler, load_sampler
from lab.generators.screen import Sample, Screen, contrast
from lab.items import Item
from lab.threads import on_lasting_thread
from lab.workflows.sample import dataset_of, training_photos
from lab.workspace import Workspace

SLIDER_REACH = 3.0  # deviations
MORPH_FRAMES = 16
SHOWN, SPARES = 8, 3
FINISHED_SHOWN = 6
END_SIDE = 64


@lru_cache(maxsize=64)
@on_lasting_thread
def _drawn(
    sampler: Sampler, label: int, seed: int, blank_below: float
) -> tuple[torch.Tensor, np.ndarray]:
    """Codes and their images; spare draws stand in for blanks. A slider only has to decode."""
    codes, spares = sampler.codes(label, SHOWN + SPARES, seed).split(SHOWN)
    images = sampler.images(codes, label, seed)
    if len(blanks := (contrast(torch.from_numpy(images)) < blank_below).nonzero()[:SPARES, 0]):
        clearest = contrast(torch.from_numpy(sampler.images(spares, label, seed))).topk(len(blanks))
        codes[blanks] = spares[clearest.indices]
        images = sampler.images(codes, label, seed)
    return codes, images


@lru_cache(maxsize=32)
@on_lasting_thread
def _slider_ends(sampler: Sampler, label: int) -> np.ndarray:
    code = sampler.codes(label, 1, 0)
    moves = [[0] * n + [end] for n in range(DIRECTIONS) for end in (-SLIDER_REACH, SLIDER_REACH)]
    images = sampler.images(
        torch.cat([sampler.steer(code, label, move, 0.5) for move in moves]), label, 0
    )
    small = np.stack([square(Image.fromarray(image), END_SIDE) for image in images])
    return small.reshape(DIRECTIONS, 2, *small.shape[1:])


@lru_cache(maxsize=4)
def _finisher(run: Item, revision: str, dataset: Dataset | None) -> Screen:
    opened = Run(run.folder)
    return sample_source(opened, training_photos(opened, dataset), True, Geometric())


@lru_cache(maxsize=256)
def _pixels(photo: Photo, side: int) -> np.ndarray:
    return square(photo.load(), side)


class Studio:
    def __init__(self, run: Run, workspace: Workspace) -> None:
        self.run, self.workspace, self.sampler = run, workspace, load_sampler(run)
        self.model = self.sampler.model

    def codes(self, label: int, seed: int) -> torch.Tensor:
        return _drawn(self.sampler, label, seed, self.run.record.blank_below[label])[0]

    def grid(
        self, label: int, seed: int, sliders: Sequence[float] = (), variety: float = 1
    ) -> np.ndarray:
        if any(sliders) or variety != 1:
            return self._steered(label, seed, sliders, variety)
        return _drawn(self.sampler, label, seed, self.run.record.blank_below[label])[1]

    @on_lasting_thread
    def _steered(
        self, label: int, seed: int, sliders: Sequence[float], variety: float
    ) -> np.ndarray:
        codes = self.sampler.steer(self.codes(label, seed), label, sliders, variety)
        return self.sampler.images(codes, label, seed)

    def slider_ends(self, label: int) -> np.ndarray:
        """[directions, 2, END_SIDE, END_SIDE, 3]: one sample at each end of each slider."""
        return _slider_ends(self.sampler, label)

    @on_lasting_thread
    def nearest_photos(
        self, images: np.ndarray, label: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Each image's likest training photo and their likeness; None without the dataset."""
        if not (originals := self._source().originals(label)):
            return None
        likeness, rows = originals.likeness(images)
        shown = [_pixels(originals.photos.photos[row], images.shape[1]) for row in rows.tolist()]
        return np.stack(shown), likeness

    def _source(self) -> Screen:
        return _finisher(self.run.item, self.run.revision, dataset_of(self.run, self.workspace))

    @on_lasting_thread
    def finished(self, label: int, seed: int) -> list[Sample]:
        """Raw ones if the training photos are not here."""
        return list(self._source().images([self.sampler], label, FINISHED_SHOWN, seed))

    def specimens(self, label: int) -> int:
        """How many the class has in training."""
        photos = self._source().photos
        return len(set(photos.groups[photos.labels == label])) if photos else 0

    @on_lasting_thread
    def morph(self, start: tuple[int, int], end: tuple[int, int]) -> np.ndarray:
        """Frames between the first samples of two (label, seed) pairs."""
        first, last = (self.codes(*point)[:1] for point in (start, end))
        frames = []
        for share in np.linspace(0, 1, MORPH_FRAMES).tolist():
            code = torch.lerp(first, last, share)
            # A label is all or nothing, so the code is drawn as both classes and those are mixed.
            a, b = (
                self.sampler.images(code, label, 0)[0].astype(float) for label in (start[0], end[0])
            )
            frames.append((a + share * (b - a)).round().astype(np.uint8))
        return np.stack(frames)

    @on_lasting_thread
    def variations(self, photo: bytes, label: int, seed: int, strength: float) -> np.ndarray:
        """The photo, the model's redrawing of it, and six steps towards other samples."""
        dataset = dataset_of(self.run, self.workspace)
        image = decode(photo, levels=dataset.record.levels if dataset else None)
        pixels = square(image, self.run.record.settings.size)[None]
        code = self.sampler.encode(pixels, [label])
        codes = torch.cat([code, torch.lerp(code, self.codes(label, seed)[:6], strength)])
        return np.concatenate([pixels, self.sampler.images(codes, label, seed)])

    @on_lasting_thread
    def swapped(self, label: int, seed: int, count: int = 4) -> np.ndarray:
        """[count, count, ...]: a row keeps its defect, and a column its surface."""
        if not (style := self.model.style_size):
            raise LabError(f"The model '{self.model.name}' does not keep defect and surface apart.")
        codes = self.codes(label, seed)[:count]
        mixed = torch.cat(
            [codes.repeat_interleave(count, 0)[:, :-style], codes.repeat(count, 1)[:, -style:]], 1
        )
        images = self.sampler.images(mixed, label, seed)
        return images.reshape(count, count, *images.shape[1:])


def as_gif(frames: np.ndarray) -> bytes:
    """There and back, for ever."""
    first, *rest = map(Image.fromarray, [*frames, *frames[-2:0:-1]])
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=90, loop=0)
    return buffer.getvalue()
