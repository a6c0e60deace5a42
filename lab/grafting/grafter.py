"""Choose a defect, a host and a pose, until the graft can be seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image

from lab.data.photos import Photo, PhotoSet
from lab.data.regions import PixelBox, Region, separate_regions
from lab.data.variation_settings import Geometric
from lab.grafting.blending import Blend, Placement, blend
from lab.grafting.cutouts import Cutout, decoy
from lab.grafting.sites import Host, Pose, draw_pose

METHOD, FAINT = "graft", "faint"
TRIES = 5
HOSTS_A_TRY = 2  # The one that is more like the defect's own surroundings is taken.
BOOST = 1.12  # of the strength, after each faint try


@dataclass(frozen=True, eq=False)
class Graft:
    """It holds no pixels of its own, and is drawn at whatever size its host is given in."""

    host: Photo
    cutout: Cutout
    pose: Pose
    is_material: bool
    is_faint: bool = False

    def blended(self, host: Image.Image) -> Blend:
        return blend(host, self.cutout, self.pose, self.is_material)

    def drawn_on(self, host: Image.Image) -> Image.Image:
        """It changes `host`."""
        made = self.blended(host)
        host.paste(made.pixels, made.box)
        return host

    @property
    def box(self) -> PixelBox:
        """All that it may change of the host at full size."""
        return Placement(self.pose, self.host.size).box

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """bool [height, width], of the whole photo."""
        mask, placement = np.zeros(size[::-1], bool), Placement(self.pose, size)
        left, top, right, bottom = placement.box
        mask[top:bottom, left:right] = placement.mask(self.cutout)
        return mask

    def regions(self) -> list[Region]:
        label = self.cutout.label
        return [] if label is None else separate_regions(label, self.mask(self.host.size))

    def photo(self) -> Photo:
        host, label = self.host, self.cutout.label
        return Photo(
            host.label if label is None else label,
            lambda: self.drawn_on(host.load()),
            METHOD,
            parents=tuple(dict.fromkeys([host, *self.cutout.parents])),
            load_large=lambda: self.drawn_on(host.full_size()),
            flaw=FAINT if self.is_faint else "",
            load_regions=(lambda: host.regions() + self.regions())
            if host.is_fully_marked
            else None,
        )


def hosts_for(label: int, photos: PhotoSet, may_mix: bool) -> Sequence[Photo]:
    """Good photos; else, if a photo may show several classes, those whose defects are all marked;
    else photos of the class itself, whose label stays true."""
    good = [photo for photo in photos.photos if photo.label == photos.good_label]
    marked = [p for p in photos.photos if p.is_fully_marked]
    return good or (may_mix and marked) or photos.of_class(label).photos


class Grafter:
    def __init__(self, geometric: Geometric) -> None:
        self.geometric = geometric
        self._host: Callable[[Photo], Host] = cache(
            lambda photo: Host.of(photo.load(), photo.size, photo.regions())
        )

    def _posed(
        self, cutout: Cutout, hosts: Sequence[Photo], random: np.random.Generator
    ) -> tuple[Photo, Pose]:
        order = random.choice(len(hosts), min(len(hosts), HOSTS_A_TRY + 1), replace=False)
        others = [hosts[row] for row in order if hosts[row] is not cutout.photo] or hosts
        drawn = {
            host: draw_pose(cutout.site, self._host(host), self.geometric, random)
            for host in others[:HOSTS_A_TRY]
        }
        host = min(drawn, key=lambda photo: drawn[photo][1])
        return host, drawn[host][0]

    def graft(
        self, cutout: Cutout, is_material: bool, hosts: Sequence[Photo], random: np.random.Generator
    ) -> Graft:
        """The first that can be seen, or else the clearest, marked as faint."""
        tried: dict[Graft, float] = {}
        for _ in range(TRIES):
            host, pose = self._posed(cutout, hosts, random)
            boost = BOOST ** sum(visibility > 0 for visibility in tried.values())
            graft = Graft(host, cutout, pose._replace(strength=boost * pose.strength), is_material)
            tried[graft] = graft.blended(host.load()).visibility
            if tried[graft] >= 1:
                return graft
        return replace(max(tried, key=tried.__getitem__), is_faint=True)

    def decoy(self, shape: Cutout, good: Sequence[Photo], random: np.random.Generator) -> Graft:
        """Good surface on a good photo, so that a seam alone says nothing of the class.

        One that can be seen, such as a brick joint on plaster, would pass for a defect. So it is
        drawn again, and in the end the host lends its own surface.
        """
        for _ in range(TRIES):
            cutout = decoy(shape, good[int(random.integers(len(good)))])
            host, pose = self._posed(cutout, good, random)
            graft = Graft(host, cutout, pose._replace(strength=1), is_material=False)
            if 0 < graft.blended(host.load()).visibility < 1:
                return graft
        return Graft(host, decoy(shape, host), shape.site.pose, is_material=False)
