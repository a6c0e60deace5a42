"""Keep the samples that show something and are no copy of a training photo."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count as rounds

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lab.data.likeness import oriented
from lab.data.photos import PhotoSet
from lab.features.extractors import ResNetFeatures, extractor
from lab.features.weights import local_weights
from lab.generators import GENERATORS
from lab.generators.runs import Run
from lab.generators.sampler import Sampler
from lab.training.batches import DeviceData

COPY_CORRELATION = 0.9
MAX_PHOTOS = 2000  # a class, against which its samples are checked
MAX_DRAWS = 4  # for each image asked for
# A class of fewer photos is not checked: the check would pass only look-alikes of those few.
CHECKED_FROM, CHECK_PHOTOS, CHECK_SIDE = 20, 200, 64
FAULTS = ("blank", "near-copies", "unlike their class")
KEPT_FLAWED = "kept though flawed"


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


class NearestPhotos:
    """Finds the photo whose marks lie most like an image's, in any flip or quarter turn."""

    def __init__(self, photos: PhotoSet) -> None:
        self.photos = photos.at_most(MAX_PHOTOS)
        self._details = F.normalize(_detail(torch.from_numpy(self.photos.pixels(32))).flatten(1))

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each image's correlation with its nearest photo, and that photo's row."""
        details = _detail(torch.from_numpy(pixels)).numpy()
        ways = torch.from_numpy(np.stack([oriented(details, way) for way in range(8)], 1))
        best = (F.normalize(ways.flatten(2), dim=2) @ self._details.T).amax(1).max(1)
        return best.values.numpy(), best.indices.numpy()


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
        self.tally: Counter[str] = Counter()

    @cached_property
    def _class_check(self) -> ClassCheck | None:
        wanted = GENERATORS[self.run.record.settings.model].checks_class and local_weights(
            "resnet18"
        )
        enough = self.photos and (self.photos.counts >= CHECKED_FROM).sum() > 1
        return ClassCheck(self.photos) if wanted and self.photos and enough else None

    def images(
        self, samplers: Sequence[Sampler], label: int, count: int, seed: int
    ) -> Iterator[np.ndarray]:
        """Exactly `count`, from `samplers` in turn.

        A barely trained model fails every draw, so past MAX_DRAWS the images go through.
        """
        own = self.photos and self.photos.of_class(label)
        nearest = NearestPhotos(own) if own else None
        kept = dropped = 0
        for number in rounds():
            if kept == count:
                return
            wanted = min(64, max(8, -(-(count - kept) // len(samplers))))
            images = samplers[number % len(samplers)].sample(label, wanted, seed, number)
            faults = np.full(wanted, "", dtype=object)
            if self._class_check:
                faults[self._class_check.fails(images, label)] = "unlike their class"
            faults[
                contrast(torch.from_numpy(images)).numpy() < self.run.record.blank_below[label]
            ] = "blank"
            if nearest:
                faults[nearest(images)[0] > COPY_CORRELATION] = "near-copies"
            for image, fault in zip(images, faults, strict=True):
                if kept == count:
                    return
                if fault and dropped < (MAX_DRAWS - 1) * max(count, 8):
                    self.tally[fault] += 1
                    dropped += 1
                else:
                    self.tally[KEPT_FLAWED] += bool(fault)
                    kept += 1
                    yield image

    def notes(self) -> list[str]:
        counts = ", ".join(f"{self.tally[fault]} {fault}" for fault in FAULTS)
        notes = [f"Samples dropped and drawn again: {counts}."]
        if flawed := self.tally[KEPT_FLAWED]:
            notes.append(f"{flawed} flawed samples were kept to reach the count; train for longer.")
        return notes
