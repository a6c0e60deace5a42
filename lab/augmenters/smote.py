"""The SMOTE family. imbalanced-learn picks the pairs on thumbnails; the blend is at full size."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from lab.augmenters.base import Augmenter
from lab.data.photos import Photo

THUMBNAIL_SIDE = 24
MAX_OWN, MAX_FOREIGN = 1500, 3000  # photos that one class's search looks at
TAG = 1e-3


class Smote(Augmenter, name="smote"):
    summary = "Blend each photo with a look-alike of its class."
    sampler: ClassVar[str] = "SMOTE"

    @cached_property
    def _thumbnails(self) -> np.ndarray:
        return self.training.pixels(THUMBNAIL_SIDE).reshape(len(self.training), -1)

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        order, name = random.permutation(len(self.training)), self.training.classes[label]
        own = order[self.training.labels[order] == label][:MAX_OWN]
        foreign = order[self.training.labels[order] != label][:MAX_FOREIGN]
        if len(own) == 1:
            self.notes.append(
                f"{name} has one photo and nothing to blend it with, so it was repeated."
            )
            shares = np.ones((count, 1))
        else:
            shares = self._shares(self.sampler, own, foreign, count, random)[:count]
            if missing := count - len(shares):
                self.notes.append(
                    f"{self.name} made too few for {name}; plain SMOTE made {missing}."
                )
                shares = np.concatenate(
                    [shares, self._shares("SMOTE", own, foreign, missing, random)]
                )
        for row in shares:
            pair = np.resize(np.argsort(-row)[:2], 2)
            first, second = (self.training.photos[n] for n in own[pair])
            blend = partial(_blend, 1 - row[pair[0]])
            yield Photo(
                label,
                partial(blend, first.load, second.load),
                self.name,
                parents=(first, second),
                load_large=partial(blend, first.full_size, second.full_size),
            )

    def _shares(
        self,
        sampler: str,
        own: np.ndarray,
        foreign: np.ndarray,
        count: int,
        random: np.random.Generator,
    ) -> np.ndarray:
        """[made, own]: each new photo's share of each real one.

        Every photo gets a faint column of its own. That moves all photos equally far apart, so
        their neighbours stay, and the columns of a blend then name its parents.
        """
        from imblearn import over_sampling

        # Floats, since uint8 wraps around. The last row makes sure of a second class.
        pixels = np.vstack(
            [self._thumbnails[own], self._thumbnails[foreign], self._thumbnails[:1] * 0.0 - 255]
        )
        points = np.hstack([pixels / 255, TAG * np.eye(len(pixels), len(own))], dtype=np.float32)
        neighbours = min(5, len(own) - 1)
        options: dict[str, Any] = {
            "n_neighbors" if sampler == "ADASYN" else "k_neighbors": neighbours
        }
        if sampler == "BorderlineSMOTE":
            options["m_neighbors"] = min(10, len(points) - 1)
        # ADASYN rounds each photo's quota, so it is asked for enough to cover the rounding.
        asked = count + (len(own) if sampler == "ADASYN" else 0)
        resampler = getattr(over_sampling, sampler)(
            sampling_strategy={0: len(own) + asked},
            random_state=int(random.integers(2**31)),
            **options,
        )
        try:
            resampled, _ = resampler.fit_resample(
                points, (np.arange(len(points)) >= len(own)).astype(int)
            )
        except RuntimeError:  # ADASYN, when no photo of the class has a foreign neighbour
            return np.empty((0, len(own)))
        return random.permutation(resampled[len(points) :, -len(own) :]) / TAG


class BorderlineSmote(Smote, name="borderline-smote"):
    summary = "SMOTE from the photos that lie near other classes."
    sampler = "BorderlineSMOTE"


class Adasyn(Smote, name="adasyn"):
    summary = "SMOTE, more often where other classes crowd in."
    sampler = "ADASYN"


def _blend(
    share: float, first: Callable[[], Image.Image], second: Callable[[], Image.Image]
) -> Image.Image:
    image = first()
    return Image.blend(image, second().resize(image.size), float(share))
