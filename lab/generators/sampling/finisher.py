"""Any generator's samples, redrawn from real patches and chosen to cover their class."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from lab.data.photos import PhotoSet
from lab.data.variation_settings import Geometric
from lab.finishing.collage import Collage
from lab.finishing.described import SIDE, Described, looks_of
from lab.finishing.herding import herd
from lab.finishing.matching import Palette
from lab.generators.runs import Run
from lab.generators.sampling.sampler import Sampler
from lab.generators.sampling.screen import BLANK, Sample, Screen
from lab.wording import counted

ROUND = 64  # images that are chosen together
# Spare candidates for each image of the first round. Later rounds get a quarter as many: a set
# that large covers its class by itself.
SPARE_GUIDES, SPARE_COLLAGES = 1.5, 1.2


class Finisher(Screen):
    photos: PhotoSet
    _class_check = None  # Real patches show their class, and the check only narrows the set.

    def __init__(self, run: Run, photos: PhotoSet, geometric: Geometric) -> None:
        super().__init__(run, photos)
        mirrors = geometric.horizontal_flip and run.record.settings.mirror
        self.may_flip = (mirrors, geometric.vertical_flip)
        self.specimens: dict[str, set[int]] = {}  # by class, those that its samples drew on
        self._palette: tuple[int, Palette] | None = None

    def palette(self, label: int) -> Palette:
        """Only the latest is kept: each holds tens of megabytes."""
        if not self._palette or self._palette[0] != label:
            self._palette = label, Palette(self.photos, label, self.may_flip)
        return self._palette[1]

    def collage(self, guide: np.ndarray, label: int) -> Collage | None:
        if not self.photos.counts[label]:
            return None
        return self.palette(label).nearest(Described(guide[None]))

    def images(
        self, samplers: Sequence[Sampler], label: int, count: int, seed: int
    ) -> Iterator[Sample]:
        name = self.run.record.classes[label]
        if not self.photos.counts[label]:
            self.remarks.append(f"{name} has no training photo left, so its samples are raw.")
            yield from super().images(samplers, label, count, seed)
            return
        for number, done in enumerate(range(0, count, ROUND)):
            for sample in self._round(samplers, label, min(ROUND, count - done), seed, number):
                groups = {photo.group for photo in sample.parents if photo.label == label}
                self.specimens.setdefault(name, set()).update(groups)
                yield sample

    def _round(
        self, samplers: Sequence[Sampler], label: int, count: int, seed: int, number: int
    ) -> list[Sample]:
        palette, spare = self.palette(label), count if number == 0 else count / 4
        each = -(-(count + round(SPARE_GUIDES * spare)) // len(samplers))
        drawn = [sampler.sample(label, each, seed, number, n) for n, sampler in enumerate(samplers)]
        guides = Described(np.concatenate(drawn))
        is_blank = self.is_blank(guides.pixels, label)
        wanted = count + round(SPARE_COLLAGES * spare)
        collages = palette.match(guides, wanted, is_blank, matched=number * ROUND)
        pixels = np.stack([collage.draw((SIDE, SIDE)) for collage in collages])
        flaws = self.flaws(pixels, label)
        if palette.is_rare:  # Herding would undo the variety, and shunning copies favour seams.
            kept = np.argsort(flaws == BLANK, kind="stable")[:count].tolist()
        else:
            looks = looks_of(pixels)  # Left alone, herding would favour what repeats a real photo.
            reluctance = 2 * torch.from_numpy(flaws != "") + palette.adds_little(looks)
            kept = herd(looks, palette.own_looks, count, reluctance)
        self.dropped.update(np.delete(flaws, kept))
        self.kept.update(flaws[kept])
        return [Sample(pixels[row].copy(), flaws[row], collages[row]) for row in kept]

    def notes(self) -> list[str]:
        fewest = sorted(self.specimens.items(), key=lambda item: len(item[1]))[:12]
        rests = "; ".join(
            f"{counted(len(groups), 'specimen')} of {name}" for name, groups in fewest
        )
        pieces = [f"The samples hold pieces of real training photos, from {rests}."]
        return [*(pieces if rests else []), *super().notes()]


def sample_source(
    run: Run, photos: PhotoSet | None, finished: bool, geometric: Geometric
) -> Screen:
    """`photos` are the training part, numbered as the run's classes."""
    if finished and photos:
        return Finisher(run, photos, geometric)
    screen = Screen(run, photos)
    if finished:
        screen.remarks.append("The samples are raw: finishing needs the run's training photos.")
    return screen
