"""Fit a locator on whatever is known: masks, boxes, photo labels alone, or good photos alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lab import progress
from lab.device import autocast
from lab.locating.eyes import PATCHES
from lab.locating.heads import Drawn, draw, train_heads
from lab.locating.locator import Locator, novelty, on_grid
from lab.locating.scenes import BACKGROUND, UNKNOWN, Scene, typical_sides
from lab.locating.store import ScanStore
from lab.locating.tiles import cut

BANK_KEYS, BANK_TILES = 5000, 500
# Log-odds for each deviation of novelty. A head that knows only made-up flaws deserves less trust.
NOVELTY_GAIN, NOVELTY_GAIN_WITHOUT_DEFECTS = 0.5, 3.0
# Log-odds. A few dozen specimens warrant no more, and a head that is surer drowns out novelty,
# and spreads a halo around its defect when the map is smoothed.
CAP = 5.0
# A map is smoothed at the scale of its class, so that no stray cell passes for a large defect.
BLUR_A_SIDE, LEAST_BLUR = 0.2, 0.55
QUIET_SHARE = 0.9  # of photos have no finding outside their marks
CPU = torch.device("cpu")


class Learned(NamedTuple):
    locator: Locator
    peaks: Tensor  # [real scenes, classes], each by a head that had not seen its specimen
    level: float  # the log-odds from which a place is a finding


def learn_locators(
    store: ScanStore,
    real: Sequence[Scene],
    made: Sequence[Scene],
    grafts: Sequence[Scene],
    classes: int,
    seed: int,
) -> list[Learned]:
    """One that learned from the real and the made scenes; and, if there are grafts, a second that
    adds heads which saw those too. Such heads alone find more small defects but fewer faint ones.
    """
    random, scenes = torch.Generator().manual_seed(seed), [*real, *made]
    folds = max(0, *(scene.fold for scene in real)) + 1
    store.fill([*scenes, *grafts])
    bank, bank_folds = _bank(store, real, random)
    banks = {fold: _apart(bank, bank_folds, fold) for fold in range(-1, folds)}
    marked = {int(n) - 1 for s in real if s.targets is not None for n in s.targets.unique()}
    distances, targets = [], []

    def cells_from(some: Sequence[Scene]) -> Iterator[Drawn]:
        for scene in progress.track(some, len(some), "Comparing with ordinary surface"):
            cells = store.scan(scene).cells
            with autocast(CPU):
                distances.append(novelty(cells.keys, banks[scene.fold]))
            novel = on_grid(distances[-1][:, None])
            known = scene.targets
            if known is None and scene.label not in marked:
                known = _guessed(scene.tiling.stitched(novel)[0], scene.label)
            targets.append(known)
            for tile, own in enumerate(() if known is None else cut(known)):
                yield draw(cells, tile, own, novel[tile], scene, random)

    pooled = _together(cells_from(scenes))
    heads = [train_heads(pooled, folds, classes, random)]
    if grafts:
        more = train_heads(_together([pooled, *cells_from(grafts)]), folds, classes, random)
        heads.append({key: torch.cat([heads[0][key], more[key]]) for key in more})

    usual = torch.cat(distances[: len(real)]).flatten()
    has_defects = any(s.targets is None or s.targets.max() > BACKGROUND for s in real)
    gain = (NOVELTY_GAIN if has_defects else NOVELTY_GAIN_WITHOUT_DEFECTS) / (usual.std() + 1e-3)
    shared = {
        "bank": bank,
        "novelty": torch.stack([gain, -gain * usual.mean()]),
        "blur": torch.hypot(BLUR_A_SIDE * typical_sides(real, classes), torch.tensor(LEAST_BLUR)),
    }
    if max(marked, default=-1) >= 0:
        shared["cap"] = torch.tensor(CAP)
    return [_judged(Locator(own | shared), folds, store, real, distances, targets) for own in heads]


def _together(parts: Iterable[Drawn]) -> Drawn:
    return Drawn(*map(torch.cat, zip(*parts, strict=True)))


def _bank(
    store: ScanStore, scenes: Sequence[Scene], random: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Keys of ordinary surface, and their folds. Unusual surface needs more of them."""
    known = [scene for scene in scenes if scene.targets is not None]
    pool = known or scenes  # With labels alone, most of any photo is ordinary.
    count = max(1, BANK_TILES // pool[0].tiling.tiles)
    chosen = [pool[n] for n in torch.randperm(len(pool), generator=random)[:count]]
    keys, folds = [], []
    for scene in chosen:
        cells = store.scan(scene).cells
        chances = torch.ones(cells.keys.shape[:3])
        if scene.targets is not None:
            is_marked = F.adaptive_max_pool2d((cut(scene.targets) != BACKGROUND).float(), PATCHES)
            chances = cells.coarse.square().mean(3).square() * (1 - is_marked) + 1e-9
        wanted = min(-(-BANK_KEYS // len(chosen)), chances.numel() // 2)
        rows = torch.multinomial(chances.flatten(), wanted, generator=random)
        keys.append(cells.keys.flatten(0, 2)[rows])
        folds.append(torch.full((wanted,), scene.fold))
    return torch.cat(keys), torch.cat(folds)


def _apart(bank: Tensor, folds: Tensor, fold: int) -> Tensor:
    """Without that fold's keys. Fold -1 is never held out, so it may be all that there is."""
    return bank[folds != fold] if (folds != fold).any() else bank


def _guessed(novel: Tensor, label: int) -> Tensor:
    """With only a label, the most novel cells stand for the defect and the least for background."""
    usual, targets = novel.median(), torch.full(novel.shape, UNKNOWN)
    targets[novel <= usual] = BACKGROUND
    targets[novel >= torch.lerp(usual, novel.max(), 0.75)] = label + 1
    return targets


@torch.no_grad()
def _judged(
    locator: Locator,
    folds: int,
    store: ScanStore,
    scenes: Sequence[Scene],
    distances: Sequence[Tensor],
    targets: Sequence[Tensor | None],
) -> Learned:
    peaks, false_peaks = [], []
    for number, scene in enumerate(progress.track(scenes, len(scenes), "Judging the maps")):
        heads = slice(scene.fold, None, folds) if scene.fold >= 0 else slice(None)
        with autocast(CPU):
            maps = locator.maps(store.scan(scene).cells, distances[number], heads)
        maps = scene.tiling.stitched(maps)
        peaks.append(maps.amax((1, 2)))
        if (known := targets[number]) is not None and (known == BACKGROUND).any():
            false_peaks.append(maps.logsumexp(0)[known == BACKGROUND].max().item())
    level = torch.tensor(false_peaks or [0.0]).quantile(QUIET_SHARE).item()
    return Learned(locator, torch.stack(peaks), level)
