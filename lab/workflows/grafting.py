"""One graft, placed by hand."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
from PIL import Image

from lab.augmenters.graft import Grafting
from lab.data.dataset import Dataset
from lab.data.decode import decode, shrink
from lab.data.encode import encode
from lab.data.limits import MAX_PIXELS
from lab.data.photos import Photo
from lab.data.variation_settings import Geometric
from lab.grafting.cutouts import is_material
from lab.grafting.grafter import Graft, hosts_for
from lab.grafting.sites import Host, draw_pose
from lab.grafting.sources import marked_with
from lab.threads import on_lasting_thread

SHOWN_PIXELS = 700 * 700
SOURCES = 8  # photos of a class
UNCHANGED = Geometric(**dict.fromkeys(Geometric.model_fields, False))


class Controls(NamedTuple):
    centre: tuple[float, float] | None = None  # None leaves the place to the lab
    size: float = 1.0
    angle: float = 0.0
    strength: float = 1.0


class HandGrafter:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._method = dataset, Grafting(dataset.training, UNCHANGED)

    def is_marked(self, label: int) -> bool:
        """If not, a map must be learned first, which needs the pretrained weights."""
        return bool(marked_with(label, self._method.whole))

    def hosts(self, label: int) -> Sequence[Photo]:
        return hosts_for(label, self._method.whole, may_mix=True)

    def opened(self, content: bytes) -> Photo:
        """A user's own photo."""
        image = decode(content, MAX_PIXELS, self.dataset.record.levels)
        return Photo(0, shrink(image, SHOWN_PIXELS).copy, load_large=image.copy)

    @on_lasting_thread
    def graft(self, host: Photo, label: int, seed: int, controls: Controls) -> Graft:
        """The seed chooses among the class's defects."""
        cutouts = self._method.cutouts(label, SOURCES)
        cutout, view = cutouts[seed % len(cutouts)], _view(host)
        place = Host.of(view, host.size if host.marks else view.size, host.regions())
        pose, _ = draw_pose(cutout.site, place, UNCHANGED, np.random.default_rng(seed))
        pose = pose._replace(
            centre=controls.centre or pose.centre,
            extent=(controls.size * pose.extent[0], controls.size * pose.extent[1]),
            angle=controls.angle,
            strength=controls.strength,
        )
        return Graft(host, cutout, pose, is_material(cutouts))


hand_grafter = lru_cache(maxsize=2)(HandGrafter)


@lru_cache(maxsize=4)
def _view(host: Photo) -> Image.Image:
    return host.stored.decoded(SHOWN_PIXELS) if host.stored else host.load()


@on_lasting_thread
def preview(graft: Graft) -> tuple[Image.Image, Image.Image]:
    """The photo and its mask, small enough to follow a slider."""
    view = _view(graft.host)
    return graft.drawn_on(view.copy()), Image.fromarray(graft.mask(view.size)).convert("L")


def full_size_files(graft: Graft) -> bytes:
    """A zip of the photo and its mask."""
    image, buffer = graft.drawn_on(graft.host.full_size()), io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr("synthetic.png", encode(image))
        archive.writestr(
            "synthetic_mask.png", encode(255 * graft.mask(image.size).astype(np.uint8))
        )
    return buffer.getvalue()
