"""Choose the real patches that redraw a guide."""

from functools import cached_property
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from lab.data.photos import PhotoSet
from lab.finishing.collage import CORNERS, PATCH, Cell, Collage, Piece, patch_at
from lab.finishing.described import (
    Described,
    DescribedPhotos,
    Flip,
    Gamut,
    as_images,
    as_pixels,
    flipped,
    gaps,
    looks_of,
    spread_of,
)
from lab.finishing.herding import herd
from lab.finishing.marks import is_all_over, is_marked, small_defect
from lab.finishing.quilting import PLACES, Quilt, strength, strengths

MAX_PHOTOS = 500  # of a class, from which patches come
LOOK_ALIKES = 6  # photos that one image may draw on
ANCHOR_BIAS = 0.5  # A look-alike gives the strongest marks only if it fits them this much better.
PIECES_A_PHOTO = 2  # of the four, so that a common class's image is not one photo moved
RARE_BELOW, DONORS, DONOR_LOOK_ALIKES = 20, 120, 4
NEAREST_SHARE = 0.05  # of real photos would count as adding little
FLIP_TEST_PHOTOS, FLIP_TEST_FROM = 48, 8
# A flip is left out if it takes this share of photos further from their class; chance is a half.
# Gravity and rolling shape many defects, so top to bottom gets no benefit of the doubt.
NEVER_SHOWN = {(True, False): 0.9, (False, True): 0.5}


class Palette:
    """The real patches of one class. A rare class also borrows plain surface from the others."""

    def __init__(self, training: PhotoSet, label: int, may_flip: Flip) -> None:
        own = training.of_class(label).at_most(MAX_PHOTOS)
        others = training.take(np.flatnonzero(training.labels != label))
        self.is_rare = len(own) < RARE_BELOW
        each = -(-DONORS // len(training.classes)) if self.is_rare else 0
        self.own_count, self.may_flip = len(own), may_flip
        self.photos = own.holding([*own.photos, *others.at_most(each).photos])
        self.real = DescribedPhotos(self.photos)
        cells = self.real.cells
        energy = strengths(cells.square().sum(1))
        self._is_barred = torch.zeros(len(cells), PLACES, PLACES, dtype=torch.bool)
        if len(self.photos) > len(own):
            # Beside plain surface, a texture would show as a square.
            is_texture = is_all_over(cells[: len(own)])
            self._is_barred[len(own) :] = is_marked(self.real, len(own)) | is_texture
        self._lacks_marks = energy < 0.5 * energy.amax((1, 2), keepdim=True)
        self._gamut = Gamut(self.real.shading)
        self._defects = torch.stack([small_defect(photo) for photo in self.photos.photos])
        held = F.avg_pool2d(self._defects[:, None], PATCH, 1)[:, 0]
        self._is_masked = held.amax((1, 2)) > 0
        self._shows_defect = held > 0
        self._is_barred[len(own) :] |= self._shows_defect[len(own) :]
        cuts_defect = held < held.amax((1, 2), keepdim=True)
        self._lacks_marks[self._is_masked] = cuts_defect[self._is_masked]

    @property
    def own_looks(self) -> Tensor:
        return self.real.looks[: self.own_count]

    @cached_property
    def flips(self) -> list[Flip]:
        """Those that are allowed, and that the class shows."""
        ways = (
            (False, True) if allowed and self._shows(flip) else (False,)
            for allowed, flip in zip(self.may_flip, [(True, False), (False, True)], strict=True)
        )
        return [(across, down) for across, down in product(*ways)]

    def _shows(self, flip: Flip) -> bool:
        """Does a flip take photos further from the other specimens of their class?"""
        if self.own_count < FLIP_TEST_FROM:
            return not flip[1]  # Too few to tell, and gravity shapes many defects.
        rows = np.arange(self.own_count)[:: -(-self.own_count // FLIP_TEST_PHOTOS)]
        turned = looks_of(as_pixels(flipped(as_images(self.real.pixels[rows]), flip)))
        is_further = self._to_other_specimens(turned, rows) > self._usual_gaps[rows]
        return is_further.float().mean().item() < NEVER_SHOWN[flip]

    def _gaps(self, looks: Tensor) -> Tensor:
        """[images, the class's photos]."""
        return gaps(looks, self.own_looks, spread_of(self.own_looks))

    def _to_other_specimens(self, looks: Tensor, rows: np.ndarray) -> Tensor:
        """The gap from each of these photos to the nearest one of another specimen."""
        groups = self.photos.groups[: self.own_count]
        is_sibling = torch.from_numpy(groups[rows, None] == groups)
        return self._gaps(looks).masked_fill(is_sibling, torch.inf).amin(1)

    @cached_property
    def _usual_gaps(self) -> Tensor:
        return self._to_other_specimens(self.own_looks, np.arange(self.own_count))

    def adds_little(self, looks: Tensor) -> Tensor:
        """Does each image look more like one real photo than a new specimen is likely to?"""
        return self._gaps(looks).amin(1) < self._usual_gaps.quantile(NEAREST_SHARE)

    def _apart(self, images: Described) -> Tensor:
        """[images, photos]."""
        real = self.real
        by_looks = gaps(images.looks, real.looks, spread_of(real.looks))
        return by_looks + 0.5 * gaps(images.tone, real.tone, spread_of(real.tone))

    @cached_property
    def _herded(self) -> np.ndarray:
        """The class's photos, in an order of which any beginning covers it well."""
        own, looks = self.own_count, self.own_looks
        return np.array(herd(looks, looks, own, torch.zeros(own)))

    def match(
        self, guides: Described, count: int, is_blank: np.ndarray, matched: int = 0
    ) -> list[Collage]:
        """Collages for `count` of the guides, after `matched` earlier ones.

        Each guide is paired with a real photo, whose look-alikes it draws on. Those photos are
        chosen to cover the class, so a surface that the generator neglects still has its turn.
        """
        anchors = self._herded.take(np.arange(matched, matched + count), mode="wrap")
        apart = self._apart(guides)
        costs = apart[:, anchors] + 1e3 * torch.from_numpy(is_blank)[:, None]
        rows, columns = linear_sum_assignment(costs.nan_to_num().numpy())
        return [
            self.collage(guides, row, self._sources(anchor, apart[row]))
            for row, anchor in zip(rows, anchors[columns], strict=True)
        ]

    def nearest(self, guide: Described) -> Collage:
        """For one guide alone, from the photos that are most like it."""
        apart = self._apart(guide)[0].nan_to_num()
        return self.collage(guide, 0, self._sources(int(apart[: self.own_count].argmin()), apart))

    def _sources(self, anchor: int, apart: Tensor) -> Tensor:
        """The anchor comes first."""
        if not self.is_rare:
            return self._look_alikes[anchor]
        # A rare class's photos are too unlike to join, so each goes onto plain surface.
        plain = self._with_plain_surface
        donors = apart[plain].topk(min(DONOR_LOOK_ALIKES, len(plain)), largest=False).indices
        return torch.cat([torch.tensor([anchor]), plain[donors]])

    @cached_property
    def _with_plain_surface(self) -> Tensor:
        own = self.own_count
        return (~self._is_barred[own:]).flatten(1).any(1).nonzero()[:, 0] + own

    @cached_property
    def _look_alikes(self) -> Tensor:
        own = self.own_count
        # The photo itself comes first, and other shots of its specimen last: they repeat its marks.
        apart, groups = self._apart(self.real)[:own, :own], self.photos.groups[:own]
        apart += 1e3 * torch.from_numpy(groups[:, None] == groups)
        # Beside a masked defect, only a photo with a patch of plain surface is of use.
        apart += 1e4 * torch.outer(self._is_masked[:own], self._shows_defect[:own].all((1, 2)))
        return apart.fill_diagonal_(-1).topk(LOOK_ALIKES, largest=False).indices

    def _leaves_edge(self, photo: int, corner: Cell) -> Tensor:
        """[flips]: would a defect that the photo's edge cuts off land inside the image?"""
        if not self._is_masked[photo]:
            return torch.zeros(len(self.flips), dtype=torch.bool)
        inner = [-1 if start == 0 else 0 for start in corner]  # the patch's row and column
        turned = (flipped(self._defects[photo], flip) for flip in self.flips)
        return torch.stack(
            [defect[inner[0]].any() | defect[:, inner[1]].any() for defect in turned]
        )

    def collage(self, guides: Described, row: int, sources: Tensor) -> Collage:
        """The strongest marks are placed first, and the later patches must continue them."""
        guide, first = guides.cells[row], int(sources[0])
        quilt = Quilt(guide, self.real.cells[sources], self.flips)
        barred = self._is_barred[sources].repeat(len(self.flips), 1, 1, 1)  # [flips, sources, y, x]
        groups, uses = self.photos.groups[sources.tolist()], np.zeros(len(sources), int)
        is_masked = bool(self._is_masked[first])
        leaves_edge = {corner: self._leaves_edge(first, corner) for corner in CORNERS}
        corners = sorted(CORNERS, key=lambda corner: -strength(patch_at(guide, *corner)))
        pieces: list[Piece] = []
        for corner in sorted(corners, key=lambda corner: bool(leaves_edge[corner].all())):
            costs = quilt.costs(corner) + 1e6 * barred
            if not pieces and (self.is_rare or is_masked):
                # A weak guide must not cost the image its defect, nor a photo its turn.
                costs[:, 0] += 1e6 * self._lacks_marks[first]
                costs[:, 1:] += 1e6
                costs[leaves_edge[corner]] += 1e6
            elif not pieces:
                costs[:, 1:] += ANCHOR_BIAS * strength(patch_at(guide, *corner))
            elif is_masked:  # One whole defect, and no pieces of others.
                costs += 1e5 * self._shows_defect[sources]
            way, source, top, left = map(int, np.unravel_index(int(costs.argmin()), costs.shape))
            cells = quilt.lay(corner, way, source, (top, left))
            pieces.append(self._piece(int(sources[source]), cells, (top, left), way, corner))
            uses[source] += 1
            # A specimen beside its own mirror image looks like an ink blot.
            is_mirror = np.outer(np.arange(len(self.flips)) != way, groups == groups[source])
            barred[torch.from_numpy(is_mirror)] = True
            barred[:, source] |= not self.is_rare and bool(uses[source] >= PIECES_A_PHOTO)
        return Collage(self._gamut.holding(guides.shading[row]), tuple(pieces), self._gamut)

    def _piece(self, photo: int, cells: Tensor, place: Cell, way: int, corner: Cell) -> Piece:
        flip, real = self.flips[way], self.real
        return Piece(
            photo=self.photos.photos[photo],
            pixels=real.pixels[photo],
            shading=real.shading[photo],
            cells=cells,
            source=place,
            flip=flip,
            target=corner,
            defect=flipped(patch_at(self._defects[photo], *place), flip),
        )
