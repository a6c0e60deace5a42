"""How a head's opinion, novelty and the opinion on the whole photo are weighed."""

import torch

from lab.classifiers.joining import fit_joining
from lab.locating.eyes import PATCHES, Cells
from lab.locating.learning import CAP
from lab.locating.locator import Locator
from lab.locating.tiles import GRID


def map_of(odds, novelty, blur):
    """For one class, from a head that gives each cell these log-odds."""
    locator = Locator(
        {
            "hidden": torch.tensor([[[0.0, 0.0], [1.0, -1.0]]]),
            "hidden_bias": torch.zeros(1, 1, 2),
            "output": torch.tensor([[[0.0, 1.0], [0.0, -1.0]]]),
            "output_bias": torch.zeros(1, 1, 2),
            "novelty": torch.tensor([1.0, 0.0]),
            "blur": torch.tensor([blur]),
            "cap": torch.tensor(CAP),
        }
    )
    coarse = torch.zeros(1, PATCHES, PATCHES, 1)
    cells = Cells(coarse, coarse, odds[None, ..., None])
    return locator.maps(cells, novelty[None], slice(None))[0, 0]


def test_a_novel_place_shows_though_the_head_is_sure_that_it_is_plain():
    odds, novelty = torch.full((GRID, GRID), -6.0), torch.zeros(PATCHES, PATCHES)
    odds[:8, :8], novelty[:4, :4] = -30, 3
    heat = map_of(odds, novelty, blur=0.5)
    assert heat[:6, :6].min() > heat[10:].max()


def test_an_obvious_defect_gets_no_halo():
    odds = torch.full((GRID, GRID), -6.0)
    odds[:, :14] = 40
    is_found = map_of(odds, torch.zeros(PATCHES, PATCHES), blur=3.0) > 0
    assert torch.equal(is_found, odds > 0)


def test_maps_have_more_say_in_the_call_the_more_photos_are_marked():
    shown = torch.eye(2, dtype=torch.bool)[torch.arange(200) % 2]
    noise = torch.randn(2, 200, 2, generator=torch.Generator().manual_seed(0))
    whole, peaks = 3 * shown + noise
    # The whole photo looks good, but the map has a higher peak than any good photo's.
    dispute = torch.tensor([[3.0, 0.0]]), torch.tensor([[0.0, 10.0]])
    few, many = (fit_joining(whole, peaks, shown, 0, marked)(*dispute) for marked in (3, 100))
    assert (few.argmax(), many.argmax()) == (0, 1)
