"""Simulated ship-coating photos: each defect is a height field on painted steel, then lit.

The defects and their counts are the coating paper's. The photos are not: none of them is real.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, grey_closing

SIDE = 128
GOOD = "Good"
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32)
PAINTS = (
    (0.55, 0.17, 0.13),
    (0.45, 0.48, 0.50),
    (0.16, 0.30, 0.50),
    (0.20, 0.40, 0.30),
    (0.78, 0.76, 0.70),
)
STEEL, PRIMER, RESIN = (0.25, 0.24, 0.24), (0.62, 0.40, 0.24), (0.50, 0.32, 0.06)


@dataclass
class Panel:
    random: np.random.Generator
    scale: float  # how close the camera is
    paint: np.ndarray  # [SIDE, SIDE, 3]
    gloss: np.ndarray
    height: np.ndarray = field(default_factory=lambda: np.zeros((SIDE, SIDE)))  # in pixels

    def noise(self, blur: float | tuple[float, float]) -> np.ndarray:
        """Smooth, with unit deviation."""
        spectrum = np.fft.rfft2(self.random.standard_normal((SIDE, SIDE)))
        down, across = np.broadcast_to(blur, 2) * self.scale
        fall = (down * np.fft.fftfreq(SIDE)[:, None]) ** 2 + (across * np.fft.rfftfreq(SIDE)) ** 2
        values = np.fft.irfft2(spectrum * np.exp(-2 * np.pi**2 * fall))
        return (values - values.mean()) / values.std()

    def spots(self, counts: tuple[int, int], radii: tuple[float, float]) -> np.ndarray:
        """Domes of height 1 at their centres."""
        domes = np.zeros((SIDE, SIDE), np.float32)
        for x, y in self.random.uniform(8, SIDE - 8, (self.random.integers(*counts), 2)).tolist():
            radius = self.scale * self.random.uniform(*radii)
            np.maximum(domes, 1 - ((X - x) ** 2 + (Y - y) ** 2) / radius**2, out=domes)
        return domes

    def patch(self, raggedness: float) -> np.ndarray:
        """Positive inside one irregular area."""
        x, y = self.random.uniform(36, SIDE - 36, 2)
        radius = self.scale * self.random.uniform(18, 34)
        return (
            1 - np.hypot(X - x, Y - y) / radius + 0.25 * self.noise(9) + raggedness * self.noise(2)
        )

    def stain(self, cover: np.ndarray, colour: tuple[float, ...], gloss: float) -> None:
        cover = cover.clip(0, 1)
        self.paint += cover[..., None] * (np.array(colour) - self.paint)
        self.gloss += cover * (gloss - self.gloss)


def _holiday(panel: Panel) -> None:
    """A place the brush missed: primer shows through in streaks."""
    bare = 2 * panel.patch(0.05) + 0.5 * panel.noise(
        (0.7, 10) if panel.random.random() < 0.5 else (10, 0.7)
    )
    panel.stain(bare, PRIMER, 0.05)
    panel.height -= 0.5 * bare.clip(0, 1)


def _sagging(panel: Panel) -> None:
    """Curtains of paint that thicken downwards and end in a lip."""
    for level in panel.random.uniform(35, 105, panel.random.integers(1, 3)):
        runs = np.hypot(panel.noise(7)[0].clip(-0.3), 0.2) ** 0.7  # round below, as drops hang
        above = level - 10 + 22 * gaussian_filter(runs, 2) - Y
        panel.height += (
            5
            * np.sin(np.pi / 2 * (gaussian_filter(above, 2) / 9).clip(0, 1))
            * np.exp(-above.clip(0) / 25)
        )
    panel.height = gaussian_filter(panel.height, 1)


def _orange_skin(panel: Panel) -> None:
    panel.height += panel.random.uniform(0.25, 0.6) * panel.noise(panel.random.uniform(1.5, 2.4))


def _cracking(panel: Panel) -> None:
    canvas = Image.new("L", (2 * SIDE, 2 * SIDE))
    starts = [panel.random.uniform(60, 2 * SIDE - 60, 2)]
    for _ in range(panel.random.integers(3, 9)):  # Each crack branches from an earlier one.
        angles = panel.random.uniform(0, 2 * np.pi) + panel.random.normal(0, 0.3, 18).cumsum()
        path = 8 * panel.scale * np.stack([np.cos(angles), np.sin(angles)], 1).cumsum(0)
        path += starts[panel.random.integers(len(starts))] - path[0]
        starts += list(path[2:10:3])
        ImageDraw.Draw(canvas).line(path.ravel().tolist(), 255, int(panel.random.integers(2, 4)))
    cracks = np.asarray(canvas.reduce(2)) / 255
    panel.stain(cracks, (0.06, 0.05, 0.05), 0)
    panel.height += 2 * gaussian_filter(cracks, 2) - cracks


def _exudation(panel: Panel) -> None:
    """Resin sweats out as a glossy brown film with drops."""
    film = gaussian_filter((panel.patch(0.02) + 0.3 * panel.noise((14, 3))).clip(0, 0.7), 2)
    drops = panel.spots((8, 25), (2, 4.5)) * (film > 0.05)
    panel.stain(film + drops, RESIN, 0.9)
    panel.height += film + 1.5 * drops


def _wrinkling(panel: Panel) -> None:
    angle, period = panel.random.uniform(0, np.pi), panel.scale * panel.random.uniform(6, 10)
    phase = (X * np.cos(angle) + Y * np.sin(angle)) * 2 * np.pi / period + 3 * panel.noise(7)
    panel.height += 0.8 * np.sin(phase) * (panel.patch(0) + 0.9).clip(0, 1)


def _bitty(panel: Panel) -> None:
    """Grains of dirt under the film."""
    panel.height += 1.4 * panel.spots((20, 60), (1.2, 2.4))


def _blistering(panel: Panel) -> None:
    panel.height += gaussian_filter(4.5 * panel.spots((4, 16), (4, 12)), 0.7)


def _pinholing(panel: Panel) -> None:
    holes = panel.spots((10, 40), (1.1, 2.2))
    panel.stain(1.6 * holes, (0.08, 0.07, 0.07), 0)
    panel.height += 2 * gaussian_filter(holes, 1.5) - holes


def _delamination(panel: Panel) -> None:
    """A flake has come off, and the edge that is left curls up."""
    inside = panel.patch(0.06)
    panel.stain(30 * inside, STEEL, 0.15)
    panel.stain((inside > 0) * 0.4 * panel.noise(2.5), (0.42, 0.22, 0.10), 0)
    panel.height += np.where(
        inside > 0, 0.1 * panel.noise(0.8) - 0.8, 2 * np.exp(inside.clip(max=0) / 0.12)
    )


DEFECTS: dict[str, tuple[Callable[[Panel], None], int]] = {
    "Holiday coating": (_holiday, 3),
    "Sagging": (_sagging, 86),
    "Orange skin": (_orange_skin, 759),
    "Cracking": (_cracking, 77),
    "Exudation": (_exudation, 71),
    "Wrinkling": (_wrinkling, 73),
    "Bitty appearance": (_bitty, 8),
    "Blistering": (_blistering, 108),
    "Pinholing": (_pinholing, 26),
    "Delamination": (_delamination, 4),
    GOOD: (lambda panel: None, 120),
}


def _sound_panel(defect: str, number: int, batch: int) -> Panel:
    random = np.random.default_rng([batch, list(DEFECTS).index(defect), number])
    colour = np.array(PAINTS[random.integers(len(PAINTS))]) * random.uniform(
        0.85, 1.15
    ) + random.normal(0, 0.02, 3)
    panel = Panel(
        random,
        random.uniform(0.8, 1.35),
        np.tile(colour, (SIDE, SIDE, 1)),
        np.full((SIDE, SIDE), random.uniform(0.1, 0.5)),
    )
    panel.paint *= 1 + 0.03 * panel.noise(12)[..., None]
    return panel


def render_mask(defect: str, number: int, batch: int = 0) -> np.ndarray:
    """bool [SIDE, SIDE]: where the defect changed the paint, or visibly raised or sank it."""
    panel = _sound_panel(defect, number, batch)
    before = panel.paint.copy()
    DEFECTS[defect][0](panel)
    return (np.abs(panel.paint - before).max(2) > 0.02) | (
        grey_closing(abs(panel.height), 5) > 1 / 7
    )


def render(defect: str, number: int, batch: int = 0) -> np.ndarray:
    """uint8 [SIDE, SIDE, 3]. Batch 0 is the demo dataset; any other gives fresh photos."""
    panel = _sound_panel(defect, number, batch)
    DEFECTS[defect][0](panel)
    random = panel.random
    # Every painted plate has some waviness and some orange skin.
    height = panel.height + 0.6 * panel.noise(18) + random.uniform(0.02, 0.12) * panel.noise(1.8)

    down, across = np.gradient(height)
    normals = np.stack([-across, -down, np.ones_like(down)], 2)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    bearing, tilt = random.uniform(-np.pi, 0), random.uniform(0.5, 0.9)  # The light is never below.
    light, halfway = (
        np.array([np.cos(bearing) * np.sin(t), np.sin(bearing) * np.sin(t), np.cos(t)])
        for t in (tilt, tilt / 2)
    )
    falloff = 1 + 0.3 * ((X - SIDE / 2) * light[0] + (Y - SIDE / 2) * light[1]) / SIDE
    diffuse = (0.35 + 0.8 * (normals @ light).clip(0)) * falloff
    shine = panel.gloss * (normals @ halfway).clip(0) ** random.uniform(30, 80)
    image = (
        panel.paint * diffuse[..., None]
        + (0.6 * shine + random.normal(0, 0.006, (SIDE, SIDE)))[..., None]
    )
    return (255 * image.clip(0, 1)).round().astype(np.uint8)
