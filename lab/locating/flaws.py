"""Made-up flaws on good photos, so that a locator can learn with no real defect to go by.

The idea is CutPaste's (Li and others, 2021).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFilter

from lab.data.photos import square
from lab.locating.scenes import Scene, targets_of
from lab.locating.tiles import GRID, SIDE

FLAWED_PHOTOS, FLAWS_A_PHOTO = 300, 3
KINDS = ("scratch", "spot", "patch")
RADII = {"spot": (4, 16), "patch": (16, 130)}  # pixels

Flaw = tuple[str, Image.Image]  # its kind and its mask


def flawed(good: Sequence[Scene], label: int) -> list[Scene]:
    """Each stays in its host's fold, and borrows texture only from there."""
    hosts, made = sorted(good, key=lambda scene: scene.key), []
    for number in range(min(FLAWED_PHOTOS, 10 * len(hosts))):
        host = hosts[number % len(hosts)]
        seed = [int(host.key[:8], 16), number // len(hosts)]
        following = hosts[number % len(hosts) + 1 :]
        donor = next((scene for scene in following if scene.fold == host.fold), host)
        covers = [
            (label, F.avg_pool2d(torch.from_numpy(np.array(mask))[None] / 255, SIDE // GRID)[0])
            for _, mask in _flaws(seed)
        ]
        made.append(
            replace(
                host,
                key=f"{host.key}-flawed{seed[1]}-{donor.key}",
                load=partial(_painted, host, donor, seed),
                label=label,
                targets=targets_of(covers, (GRID, GRID)),
            )
        )
    return made


def _flaws(seed: list[int]) -> list[Flaw]:
    random, flaws = np.random.default_rng(seed), []
    for kind in random.choice(KINDS, FLAWS_A_PHOTO).tolist():
        mask, start = Image.new("L", (SIDE, SIDE)), random.uniform(0, SIDE, 2)
        if kind == "scratch":
            angles = random.uniform(0, 2 * np.pi) + random.normal(0, 0.25, 12).cumsum()
            path = start + random.uniform(3, 14) * _headings(angles).cumsum(0)
            ImageDraw.Draw(mask).line(path.ravel().tolist(), 255, int(random.integers(1, 5)))
        else:
            radii = np.exp(random.uniform(*np.log(RADII[kind])) + random.normal(0, 0.2, (9, 1)))
            outline = radii * _headings(np.linspace(0, 2 * np.pi, 9, endpoint=False))
            outline = start + outline * np.exp(random.normal(0, 0.3, 2))
            ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 255)
        flaws.append((kind, mask))
    return flaws


def _headings(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], 1)


def _painted(host: Scene, donor: Scene, seed: list[int]) -> Image.Image:
    """Scratches and spots shade the surface. A patch is other surface, turned and enlarged."""
    random = np.random.default_rng([*seed, 1])
    surface = square(host.load(), SIDE).astype(np.float32)
    image = surface.copy()
    for kind, mask in _flaws(seed):
        softness = random.uniform(0.7, 4) if kind == "patch" else random.uniform(0.5, 1.5)
        cover = np.asarray(mask.filter(ImageFilter.GaussianBlur(softness)))[..., None] / np.float32(
            255
        )
        if kind == "patch":
            turned = Image.fromarray(square(donor.load(), SIDE)).rotate(
                random.uniform(0, 360), Image.Resampling.BILINEAR
            )
            other = square(turned.crop((66, 66, SIDE - 66, SIDE - 66)), SIDE).astype(np.float32)
            match = ((surface + 2) * cover).sum() / (((other + 2) * cover).sum() + 1e-6)
            paint = other * match * np.exp(random.normal(0, 0.2))
        else:
            paint = surface * np.exp(
                random.uniform(0.35, 1.2) * (-1 if random.random() < 0.75 else 0.6)
            )
        image += cover * (paint - image)
    return Image.fromarray(image.clip(0, 255).astype(np.uint8))
