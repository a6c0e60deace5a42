"""Keep the samples that show something and are no copy of a training photo."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count as rounds

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from lab.data.photos import Photo, PhotoSet
from lab.features.extractors import ResNetFeatures, extractor
from lab.features.weights import local_weights
from lab.finishing.collage import Collage
from lab.finishing.copying import COPY_FROM, Copying, Originals
from lab.generators import GENERATORS
from lab.generators.runs import Run
from lab.generators.sampling.sampler import Sampler
from lab.training.batches import DeviceData

MAX_DRAWS = 4  # for each image asked for
# A class of fewer photos is not checked: the check would pass only look-alikes of those few.
CHECKED_FROM, CHECK_PHOTOS, CHECK_SIDE = 20, 200, 64
CHANCE_PHOTOS, CHANCE_SPECIMENS = 60, 10
BLANK, COPY, UNLIKE = FLAWS = ("blank", "near-copy", "unlike its class")


def _detail(pixels: Tensor) -> Tensor:
    """[N, 32, 32]: brightness less its local mean, which leaves marks and drops shading."""
    grey = F.adaptive_avg_pool2d(pixels.cpu().permute(0, 3, 1, 2).float(), 32).mean(1, keepdim=True)
    return (grey - F.avg_pool2d(grey, 7, 1, 3, count_include_pad=False))[:, 0]


def contrast(pixels: Tensor) -> Tensor:
    """Of the strongest marks, in grey levels, so that one small defect is enough."""
    return _detail(pixels).abs().flatten(1).topk(4).values.mean(1)


def blank_thresholds(data: DeviceData) -> tuple[float, ...]:
    """For each class, a little under what its faintest real photos show."""
    samples = (data.pixels[data.spread(200, label)] for label in range(len(data.rows_of)))
    return tuple(0.8 * contrast(pixels).quantile(0.05).item() for pixels in samples)


@dataclass(frozen=True)
class Sample:
    pixels: np.ndarray
    flaw: str = ""  # one of FLAWS, if it was kept only to reach the count
    collage: Collage | None = None  # None for the decoder's own pixels

    @property
    def parents(self) -> tuple[Photo, ...]:
        return self.collage.photos if self.collage else ()

    def image(self, size: tuple[int, int] | None = None) -> Image.Image:
        """A finished sample is drawn anew from the originals; a raw one can only be stretched."""
        image = Image.fromarray(self.pixels)
        if size is None or size == image.size:
            return image
        if self.collage and max(size) > image.width:
            return self.collage.image(size)
        return image.resize(size, Image.Resampling.BICUBIC)


class ClassCheck:
    """A linear model on small ResNet-18 features of the training photos."""

    def __init__(self, photos: PhotoSet) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import cross_val_predict
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        photos = photos.at_most((photos.counts >= CHECKED_FROM) * CHECK_PHOTOS)
        features, self._columns = (
            self._features(photos.pixels(CHECK_SIDE)),
            np.unique(photos.labels).tolist(),
        )
        self._model = make_pipeline(
            StandardScaler(), LogisticRegression(C=0.05, tol=1e-2, class_weight="balanced")
        )
        unseen = cross_val_predict(
            self._model, features, photos.labels, cv=3, method="predict_proba"
        )
        self._model.fit(features, photos.labels)
        # No stricter than most real photos of the class can pass.
        self._floors = [
            min(0.8, np.quantile(unseen[photos.labels == label, n], 0.15))
            for n, label in enumerate(self._columns)
        ]

    @staticmethod
    def _features(pixels: np.ndarray) -> np.ndarray:
        images = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        small = F.interpolate(images, CHECK_SIDE, mode="bicubic", antialias=True).permute(
            0, 2, 3, 1
        )
        return extractor(ResNetFeatures).embed(small.numpy(), batch_size=64)

    def fails(self, pixels: np.ndarray, label: int) -> np.ndarray:
        if label not in self._columns:
            return np.zeros(len(pixels), bool)
        column = self._columns.index(label)
        return self._model.predict_proba(self._features(pixels))[:, column] < self._floors[column]


class Screen:
    """Without `photos`, the run's training photos, only blanks can be told."""

    def __init__(self, run: Run, photos: PhotoSet | None) -> None:
        self.run, self.photos = run, photos
        self.dropped: Counter[str] = Counter()  # by flaw
        self.kept: Counter[str] = Counter()
        self.remarks: list[str] = []
        self._checked = {BLANK}
        self._originals: dict[int, Originals | None] = {}

    @cached_property
    def _class_check(self) -> ClassCheck | None:
        wanted = GENERATORS[self.run.record.settings.model].checks_class and local_weights(
            "resnet18"
        )
        enough = self.photos and (self.photos.counts >= CHECKED_FROM).sum() > 1
        return ClassCheck(self.photos) if wanted and self.photos and enough else None

    def is_blank(self, pixels: np.ndarray, label: int) -> np.ndarray:
        return contrast(torch.from_numpy(pixels)).numpy() < self.run.record.blank_below[label]

    def originals(self, label: int) -> Originals | None:
        if label not in self._originals:
            own = self.photos and self.photos.of_class(label)
            self._originals[label] = Originals(own) if own else None
        return self._originals[label]

    def copying(self, pixels: np.ndarray, label: int) -> Copying | None:
        if not self.photos or not (originals := self.originals(label)):
            return None
        unrelated, share = originals.photos.at_most(CHANCE_PHOTOS), 0.95
        if len(set(unrelated.groups)) < CHANCE_SPECIMENS:
            # Other classes stand in. They are less alike, so fewer of them may pass.
            unrelated, share = self.photos.at_most(CHANCE_SPECIMENS * 2), 0.99
        likeness, rows = originals.likeness(pixels)
        nearest = originals.photos.take(rows).photos
        return Copying(likeness, nearest, originals.by_chance(unrelated, share))

    def collage(self, guide: np.ndarray, label: int) -> Collage | None:
        """None where samples stay raw."""
        return None

    def flaws(self, pixels: np.ndarray, label: int) -> np.ndarray:
        """One of FLAWS, or "", for each image."""
        flaws = np.full(len(pixels), "", dtype=object)
        if self._class_check:
            flaws[self._class_check.fails(pixels, label)] = UNLIKE
            self._checked.add(UNLIKE)
        flaws[self.is_blank(pixels, label)] = BLANK
        if originals := self.originals(label):
            flaws[originals.likeness(pixels)[0] >= COPY_FROM] = COPY
            self._checked.add(COPY)
        return flaws

    def images(
        self, samplers: Sequence[Sampler], label: int, count: int, seed: int
    ) -> Iterator[Sample]:
        """Exactly `count`, from `samplers` in turn.

        A barely trained model fails every draw, so past MAX_DRAWS the images go through.
        """
        kept = dropped = 0
        for number in rounds():
            if kept == count:
                return
            wanted = min(64, max(8, -(-(count - kept) // len(samplers))))
            images = samplers[number % len(samplers)].sample(label, wanted, seed, number)
            for image, flaw in zip(images, self.flaws(images, label), strict=True):
                if kept == count:
                    return
                if flaw and dropped < (MAX_DRAWS - 1) * max(count, 8):
                    self.dropped[flaw] += 1
                    dropped += 1
                else:
                    self.kept[flaw] += 1
                    kept += 1
                    yield Sample(image, flaw)

    def notes(self) -> list[str]:
        """Only of the checks that ran."""
        checked = [flaw for flaw in FLAWS if flaw in self._checked]
        dropped = ", ".join(f"{flaw} {self.dropped[flaw]:,}" for flaw in checked)
        notes = [*dict.fromkeys(self.remarks), f"Samples dropped: {dropped}."]
        if not self.photos:
            notes.append("Without the training photos, copies were not looked for.")
        if kept := ", ".join(f"{flaw} {self.kept[flaw]:,}" for flaw in checked if self.kept[flaw]):
            notes.append(f"Kept to reach the count, and marked as flawed: {kept}.")
        return notes
