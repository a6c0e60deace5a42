"""Play with a trained generator: steer it, morph, vary a photo, and swap surfaces."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from lab.data.dataset import Dataset
from lab.data.decode import decode
from lab.data.photos import Photo, square
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.finishing.copying import Copying
from lab.finishing.described import SIDE
from lab.finishing.following import Follower
from lab.generators.runs import Run
from lab.generators.sampling.finisher import sample_source
from lab.generators.sampling.sampler import Sampler, load_sampler
from lab.generators.sampling.screen import Sample, Screen, contrast
from lab.generators.sampling.steering import SLIDERS, Steering
from lab.generators.sampling.traits import holds, traits_of
from lab.items import Item
from lab.threads import on_lasting_thread
from lab.workflows.run_photos import dataset_of, training_photos
from lab.workspace import Workspace

MORPH_FRAMES = 16
SHOWN, SPARES = 8, 3
FINISHED_SHOWN = 6
END_SIDE, THUMBNAIL, MAX_SIDE = 64, 112, 512
UNNAMED = "No one word fits what this does to this picture. The small pictures show its two ends."
STILL = (0.0,) * SLIDERS


class Slider(NamedTuple):
    name: str
    low: np.ndarray  # the picture at each end
    high: np.ndarray
    note: str | None


@lru_cache(maxsize=64)
@on_lasting_thread
def _drawn(
    sampler: Sampler, label: int, seed: int, blank_below: float
) -> tuple[torch.Tensor, np.ndarray]:
    """Codes and their images; spare draws stand in for blanks."""
    codes, spares = sampler.codes(label, SHOWN + SPARES, seed).split(SHOWN)
    images = sampler.images(codes, label, seed)
    if len(blanks := (contrast(torch.from_numpy(images)) < blank_below).nonzero()[:SPARES, 0]):
        clearest = contrast(torch.from_numpy(sampler.images(spares, label, seed))).topk(len(blanks))
        codes[blanks] = spares[clearest.indices]
        images = sampler.images(codes, label, seed)
    return codes, images


@lru_cache(maxsize=32)
def _steering(sampler: Sampler, label: int) -> Steering:
    return Steering(sampler, label)


class Easel:
    """One sample that sliders move. Its real patches are chosen once, so nothing jumps."""

    def __init__(self, sampler: Sampler, source: Screen, label: int, seed: int) -> None:
        self.sampler, self.label, self.seed = sampler, label, seed
        self._steering = _steering(sampler, label)
        codes, images = _drawn(sampler, label, seed, source.run.record.blank_below[label])
        self._code, self._reach = codes[0], self._steering.reach(images[0])
        guide = self._guides([STILL])[0]
        self.collage = source.collage(guide, label)
        self.parents = self.collage.photos if self.collage else ()
        self.thumbnails = [_pixels(photo, THUMBNAIL) for photo in self.parents]
        side = min(MAX_SIDE, max(SIDE, *self.parents[0].size)) if self.parents else 0
        self._large = self._small = Follower(self.collage, guide, SIDE) if self.collage else None
        if self.collage and side > SIDE:
            self._large = Follower(self.collage, guide, side)
        ends = self._guides(np.concatenate([-np.eye(SLIDERS), np.eye(SLIDERS)]).tolist())
        shown = self._shown(np.concatenate([guide[None], ends]), self._small)
        self.flaw = source.flaws(shown[:1], label)[0]
        self.sliders = self._sliders(shown)

    def _guides(self, settings: Sequence[Sequence[float]], variety: float = 1) -> np.ndarray:
        codes = [self._steering.moved(self._code, self._reach, s, variety) for s in settings]
        return self.sampler.images(torch.stack(codes), self.label, self.seed)

    @staticmethod
    def _shown(guides: np.ndarray, follower: Follower | None) -> np.ndarray:
        return follower.following(guides) if follower else guides

    def _sliders(self, shown: np.ndarray) -> list[Slider]:
        """From the picture at rest, then at each low end, then at each high end.

        A slider takes its trait's name only if this picture shows the change.
        """
        traits, sliders = traits_of(shown), []
        for number, trait in enumerate(self._steering.traits, 1):
            sweep = [number, 0, number + SLIDERS]
            low, _, high = (square(Image.fromarray(shown[row]), END_SIDE) for row in sweep)
            if holds(trait, traits[sweep]):
                sliders.append(Slider(trait, low, high, None))
            else:
                sliders.append(Slider(f"Direction {number}", low, high, UNNAMED))
        return sliders

    @on_lasting_thread
    def picture(
        self, sliders: Sequence[float] = STILL, variety: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The picture, and the decoder's guide for it. Without the photos, they are the same."""
        guides = self._guides([sliders], variety)
        return self._shown(guides, self._large)[0], guides[0]


_easel = lru_cache(maxsize=16)(Easel)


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

    def grid(self, label: int, seed: int) -> np.ndarray:
        """Raw samples."""
        return _drawn(self.sampler, label, seed, self.run.record.blank_below[label])[1]

    @on_lasting_thread
    def easel(self, label: int, seed: int) -> Easel:
        return _easel(self.sampler, self._source(), label, seed)

    @on_lasting_thread
    def copying(self, images: np.ndarray, label: int) -> Copying | None:
        """None without the training photos."""
        return self._source().copying(images, label)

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
