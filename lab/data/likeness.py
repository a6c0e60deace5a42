"""Whether two photos show the same surface, whatever the exposure, shift or flip.

The test is phase correlation of their fine detail. Unrelated photos score about 0.12, other
exposures of one specimen about 0.75, and copies nearly 1. It needs no pretrained weights.
"""

import numpy as np
import torch
from PIL import Image
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter
from scipy.signal.windows import tukey

from lab.data.neighbours import neighbour_pairs, unit_rows

DETAIL_SIDE, OUTLINE_SIDE = 64, 16
FIXED_SPREAD = 45  # about half that of a place which differs from photo to photo
COPY = 0.9  # the match at which two photos are one picture
SAME_DETAIL = 0.95  # a correlation; other exposures of one specimen stay under 0.9


def _contrast_free(brightness: np.ndarray, blur: float) -> np.ndarray:
    """High-passed and soft-clipped, so that one strong edge cannot outvote the texture."""
    detail = brightness - gaussian_filter(brightness, blur)
    return np.round(127 * np.tanh(detail / (np.abs(detail).mean() + 1e-3))).astype(np.int8)


def signature(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """The fine detail and the coarse outline of a photo, as int8 squares."""
    grey = image.convert("L").resize((DETAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
    brightness = np.log(np.asarray(grey, np.float32) + 8)  # Exposure becomes an offset.
    block = DETAIL_SIDE // OUTLINE_SIDE
    coarse = brightness.reshape(OUTLINE_SIDE, block, OUTLINE_SIDE, block).mean((1, 3))
    return _contrast_free(brightness, 2), _contrast_free(coarse, 1.5)


def is_resized_copy(first: Image.Image, second: Image.Image) -> bool:
    """A small copy has lost the fine detail that `match` goes by, so both are made coarser."""
    side = int(np.clip(min(*first.size, *second.size) // 2, 4, DETAIL_SIDE))
    greys = (image.convert("L").resize((side, side)) for image in (first, second))
    details = [grey - gaussian_filter(grey, 2) for grey in (np.asarray(g, float) for g in greys)]
    a, b = unit_rows(np.stack(details))
    return bool(a @ b >= SAME_DETAIL)


def oriented(squares: np.ndarray, way: int) -> np.ndarray:
    """One of the eight flips and quarter turns of [N, side, side, ...]."""
    return np.rot90(squares[:, :, ::-1] if way >= 4 else squares, way % 4, axes=(1, 2))


def candidate_pairs(outlines: np.ndarray) -> np.ndarray:
    """Pairs worth testing: alike as they stand, or alike in a way that no flip changes."""
    spectrum = np.abs(dctn(outlines.astype(np.float32), axes=(1, 2)))
    invariant = np.sqrt(spectrum + spectrum.transpose(0, 2, 1)).reshape(len(outlines), -1)
    invariant = unit_rows(invariant - invariant.mean(0))
    return np.concatenate([neighbour_pairs(unit_rows(outlines), 10), neighbour_pairs(invariant, 3)])


def _fixed_pattern(details: np.ndarray) -> np.ndarray:
    """A fixture or a burnt-in caption is in every photo, and says nothing about the specimen."""
    sample = details[:: 1 + len(details) // 2000].astype(np.float32)
    is_fixed = (sample.std(0) < FIXED_SPREAD) & (len(sample) >= 20)
    return sample.mean(0) * is_fixed


def match(details: np.ndarray, outlines: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The phase-correlation peak of each pair, from 0 to 1."""
    window = torch.from_numpy(tukey(DETAIL_SIDE, 0.4)).float()
    window = window * window[:, None]
    frequency = torch.hypot(
        torch.fft.fftfreq(DETAIL_SIDE)[:, None], torch.fft.rfftfreq(DETAIL_SIDE)
    )
    weight = torch.exp(-2 * (frequency / 0.3) ** 2)  # The finest detail is mostly noise.
    weight /= torch.fft.irfft2(weight)[0, 0]
    fixed = _fixed_pattern(details)

    def own(rows: np.ndarray) -> np.ndarray:
        return details[rows] - fixed

    def peaks(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = (torch.from_numpy(np.ascontiguousarray(x)) * window for x in (first, second))
        cross = torch.fft.rfft2(a) * torch.fft.rfft2(b).conj()
        power = cross.real.square() + cross.imag.square()
        return torch.fft.irfft2(cross * (weight * (power + 1e-6).rsqrt())).amax((1, 2)).numpy()

    scores = np.zeros(len(pairs), np.float32)
    for start in range(0, len(pairs), 256):
        left, right = pairs[start : start + 256].T
        scores[start : start + 256] = peaks(own(left), own(right))
        ours, theirs = outlines[left].astype(np.float32), outlines[right]
        ways = np.argmax([(ours * oriented(theirs, way)).sum((1, 2)) for way in range(8)], axis=0)
        if len(turned := np.flatnonzero(ways)):
            others = np.concatenate([oriented(own(right[[n]]), ways[n]) for n in turned])
            rows = start + turned
            scores[rows] = np.maximum(scores[rows], peaks(own(left[turned]), others))
    return scores
