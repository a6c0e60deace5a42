"""Moves through a class's latent space, along directions that follow measured traits."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lab.generators.sampling.sampler import Sampler
from lab.generators.sampling.traits import TRAITS, traits_of

SLIDERS = 6
SURVEYED = 96  # samples of a class
RIDGE = 0.2  # Traits go together, so a plain regression would give wild directions.
STRETCHES = (0.7, 1.0, 1.7, 2.8)
SIGNS = torch.tensor([[-1.0], [1.0]])  # a slider's two ends
LEAST_REACH = 0.5  # deviations, for a sample that already lies at the end of its class


class Steering:
    def __init__(self, sampler: Sampler, label: int) -> None:
        self.sampler, self.label = sampler, label
        codes = sampler.codes(label, SURVEYED, 0)
        traits = traits_of(sampler.images(codes, label, 0))
        varies = traits.std(0) / torch.tensor(list(TRAITS.values()))
        self._columns = varies.topk(SLIDERS).indices.sort().values
        self.traits = [list(TRAITS)[column] for column in self._columns]
        traits = traits[:, self._columns]
        self._mean, self._std = traits.mean(0), traits.std(0) + 1e-9
        scores = (traits - self._mean) / self._std
        self._ends = scores.quantile(torch.tensor([0.02, 0.98]), 0)
        self._centre = codes.mean(0)
        # The mean of many codes is a blank surface, so the most ordinary sample stands for them.
        self._typical = codes[(scores - scores.median(0).values).norm(dim=1).argmin()]
        gram = scores.T @ scores + RIDGE * SURVEYED * torch.eye(SLIDERS)
        directions = torch.linalg.solve(gram, scores.T) * (1 + RIDGE)
        self._directions = directions.to(codes.device) @ (codes - self._centre)
        self._stretch = self._measured_stretch()

    def _scores(self, images: np.ndarray) -> Tensor:
        """[N, sliders]: their traits, in deviations from the class's mean."""
        return (traits_of(images)[:, self._columns] - self._mean) / self._std

    def _wanted(self, start: Tensor) -> Tensor:
        return ((self._ends - start) * SIGNS).clamp_min(LEAST_REACH)

    def _measured_stretch(self) -> Tensor:
        """[2, sliders]. A regression understates the way, so several lengths are decoded."""

        def scores(codes: Tensor) -> Tensor:
            return self._scores(self.sampler.images(codes, self.label, 0))

        start, stretches = scores(self._typical[None])[0], torch.tensor(STRETCHES)
        lengths = stretches[:, None, None] * self._wanted(start)  # [stretches, 2, sliders]
        moves = (lengths * SIGNS).to(self._typical.device)[..., None] * self._directions
        reached = scores(self._typical + moves.flatten(0, 2)).view(*lengths.shape, SLIDERS)
        gone = (reached.diagonal(dim1=2, dim2=3) - start) * SIGNS
        return stretches[(gone - self._wanted(start)).abs().argmin(0)]

    def reach(self, image: np.ndarray) -> Tensor:
        """[2, sliders]: how far down, and up, each direction takes a sample to its class's end."""
        return self._stretch * self._wanted(self._scores(image[None])[0])

    def moved(
        self, code: Tensor, reach: Tensor, sliders: Sequence[float], variety: float
    ) -> Tensor:
        """Sliders run from -1 to 1. Variety runs from 0, the typical defect, to 1, the code."""
        values = torch.tensor(sliders, dtype=torch.float32)
        moves = values * torch.where(values < 0, reach[0], reach[1])
        # A plain mix of two unrelated codes is nearer the mean than either, and so fainter.
        shrinking = (variety**2 + (1 - variety) ** 2) ** 0.5
        mixed = (torch.lerp(self._typical, code, variety) - self._centre) / shrinking
        return self._centre + mixed + moves.to(code.device) @ self._directions
