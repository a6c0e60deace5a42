"""A finished image as a recipe, which can be drawn at any size from the originals."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from lab.data.photos import Photo
from lab.finishing.described import GRID, SIDE, Flip, Gamut, enlarged, flipped
from lab.finishing.poisson import poisson_blend

PATCH = 20  # cells a side. Smaller patches break marks; larger ones make copies.
CORNERS = [(y, x) for y in (0, GRID - PATCH) for x in (0, GRID - PATCH)]
SEAM_SHARPNESS = 12
DEFECT_CLAIM = 12.0  # No other piece may cover a defect that a mask shows.
MARK_PULL = 2.0  # how far a seam gives way to a mark

Cell = tuple[int, int]  # row and column on the grid

TAPER = torch.sin(torch.pi * (torch.arange(PATCH) + 0.5) / PATCH)
FOCUS = torch.outer(TAPER, TAPER)  # the weight of each cell of a patch: most at its middle


def patch_at(cells: Tensor, top: int, left: int) -> Tensor:
    return cells[..., top : top + PATCH, left : left + PATCH]


@dataclass(frozen=True)
class Piece:
    photo: Photo
    pixels: np.ndarray  # the photo at SIDE
    shading: Tensor  # the photo's
    cells: Tensor  # the patch's detail, as it is laid down
    source: Cell  # the patch's corner in the photo
    flip: Flip
    target: Cell
    defect: Tensor  # [PATCH, PATCH]: 1 where a mask puts one, as it is laid down


@dataclass(frozen=True)
class Collage:
    shading: Tensor  # the guide's
    pieces: tuple[Piece, ...]
    gamut: Gamut

    @property
    def photos(self) -> tuple[Photo, ...]:
        """First the one that gives the strongest marks."""
        return tuple(dict.fromkeys(piece.photo for piece in self.pieces))

    def _claims(self) -> list[Tensor]:
        """The log of each piece's weight in its cells: most at its middle, and on its marks."""
        energy = torch.stack([piece.cells.square().mean(0, keepdim=True) for piece in self.pieces])
        marks = F.avg_pool2d(energy, 5, 1, 2, count_include_pad=False)
        marks = (marks / (marks.median() + 1e-7) + 1).log()
        defects = torch.stack([piece.defect[None] for piece in self.pieces])
        defects = F.avg_pool2d(F.max_pool2d(defects, 3, 1, 1), 3, 1, 1, count_include_pad=False)
        plain = SEAM_SHARPNESS * FOCUS.log()
        return list(torch.lerp(plain, torch.tensor(DEFECT_CLAIM), defects) + MARK_PULL * marks)

    def _joined_shading(self) -> Tensor:
        """[3, GRID, GRID]: the pieces' own, in the guide's colour and light."""
        guide, *own = enlarged(torch.stack([self.shading, *(p.shading for p in self.pieces)]), GRID)
        layers, weights = (torch.zeros(len(own), channels, GRID, GRID) for channels in (3, 1))
        for piece, shading, layer, weight in zip(self.pieces, own, layers, weights, strict=True):
            patch_at(layer, *piece.target)[:] = flipped(
                patch_at(shading, *piece.source), piece.flip
            )
            patch_at(weight, *piece.target)[:] = FOCUS.square()
        return self.gamut.holding(poisson_blend(layers, weights, guide))

    def draw(self, size: tuple[int, int]) -> np.ndarray:
        """uint8 [height, width, 3]: real patches in the guide's light."""
        width, height = size
        scale = np.array([height, width]) / GRID
        extent = np.ceil(PATCH * scale).astype(int)
        mixed, weights, squares = (torch.zeros(n, height, width) for n in (3, 1, 1))
        for piece, claim in zip(self.pieces, self._claims(), strict=True):
            source, target = (
                _window(np.minimum(np.round(corner * scale), [height, width] - extent), extent)
                for corner in (piece.source, piece.target)
            )
            detail = _pixels(piece, size)[source] / 255
            detail -= enlarged(piece.shading, (height, width))[source]
            weight = F.interpolate(claim[None], extent.tolist(), mode="bilinear")[0]
            weight = weight.clamp_(-40, 40).exp_()
            mixed[target].addcmul_(flipped(detail, piece.flip), weight)
            weights[target] += weight
            squares[target].addcmul_(weight, weight)
        mixed /= weights
        grid = F.adaptive_avg_pool2d(mixed, (min(GRID, height), min(GRID, width)))
        coarse = F.interpolate(grid[None], (height, width), mode="bilinear")[0]
        # The mean of unrelated grains is fainter than either; this puts its variance back.
        image = coarse.addcmul_(mixed - coarse, weights / squares.sqrt_())
        image += enlarged(self._joined_shading(), (height, width))
        # Rounded one by one, the channels of a smooth wall would speckle it with colour.
        green = image[1:2].mul(255)
        image = image.mul_(255).sub_(green).round_().add_(green.round())
        return image.clamp_(0, 255).byte().permute(1, 2, 0).contiguous().numpy()

    def image(self, size: tuple[int, int]) -> Image.Image:
        return Image.fromarray(self.draw(size))


def _window(corner: np.ndarray, extent: np.ndarray) -> tuple[slice, ...]:
    top, left = map(int, corner)
    return slice(None), slice(top, top + extent[0]), slice(left, left + extent[1])


def _pixels(piece: Piece, size: tuple[int, int]) -> Tensor:
    """uint8 [3, height, width]: the whole photo, stretched to `size`."""
    if size == (SIDE, SIDE):
        return torch.from_numpy(piece.pixels).permute(2, 0, 1)
    photo = piece.photo.sharp_at(size).resize(size, Image.Resampling.BICUBIC)
    return torch.from_numpy(np.array(photo)).permute(2, 0, 1)
