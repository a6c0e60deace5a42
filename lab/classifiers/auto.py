"""`auto`: a prior-corrected linear head on whole-photo and unusual-patch features.

Grouped cross-validation on the photos it is given decides how much each kind of feature counts.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab import progress
from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import Classifier, FitInputs
from lab.classifiers.linear import Basis, fit_logistic
from lab.data.photos import REAL, PhotoSet
from lab.data.split import group_folds
from lab.features.cache import cached_files
from lab.features.patches import (
    WHOLE_FEATURES,
    PatchFeatures,
    cache_name,
    patch_extractor,
    patch_statistics,
)
from lab.tensors import Tensors, frozen, prefixed, under, write_tensors

PATCH_SHARES: tuple[float, ...] = (0.0, 0.3, 0.9)  # of the features' variance
PRIOR_SHARES: tuple[float, ...] = (0.0, 0.25)  # of the class prior that is put back
PENALTY = 0.08
FOLDS = 4
FEW_PHOTOS = 10
ORDINARY_PHOTOS = 160  # from which the patch statistics come


class Head(nn.Module):
    """Standardise, bring each kind of feature to its share of unit length, then one dense layer."""

    def __init__(self, state: Tensors) -> None:
        super().__init__()
        self.state = frozen(state)

    def rows(self, features: Tensor) -> Tensor:
        standard = (features - self.state["mean"]) / self.state["std"]
        whole, patches = standard[:, :WHOLE_FEATURES], standard[:, WHOLE_FEATURES:]
        share = self.state["patch_share"]
        return torch.cat(
            [F.normalize(whole) * (1 - share).sqrt(), F.normalize(patches) * share.sqrt()], 1
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.rows(features) @ self.state["weights"] + self.state["biases"]


def log_prior(labels: np.ndarray, classes: int) -> Tensor:
    return torch.from_numpy(np.log(np.bincount(labels, minlength=classes) + 1e-6)).float()


def soft_macro_f1(logits: Tensor, labels: np.ndarray) -> float:
    """With sharpened probabilities for decisions, so that one photo does not swing the choice."""
    truth, predicted = F.one_hot(torch.from_numpy(labels), logits.shape[1]), (4 * logits).softmax(1)
    scores = 2 * (truth * predicted).sum(0) / (truth + predicted).sum(0)
    return scores[truth.sum(0) > 0].mean().item()


class Heads:
    """Heads for any part of some photos. They share a scale and axes, which use no label."""

    def __init__(self, features: Tensor, photos: PhotoSet) -> None:
        self.features, self.photos, self.classes = features, photos, len(photos.classes)
        self._scale = {"mean": features.mean(0), "std": features.std(0, correction=0) + 1e-3}
        self._bases: dict[float, Basis] = {}

    def fit(self, seen: np.ndarray, patch_share: float) -> Head:
        state = self._scale | {"patch_share": torch.tensor(patch_share)}
        if patch_share not in self._bases:
            self._bases[patch_share] = Basis(Head(state).rows(self.features))
        basis, labels = self._bases[patch_share].of(seen), self.photos.labels[seen]
        weights, biases = fit_logistic(basis, labels, self.classes, PENALTY)
        return Head(state | {"weights": weights, "biases": biases})

    def best(self, seen: np.ndarray, seed: int) -> Head:
        patch_share, prior_share = self.choose(seen, seed)
        head = self.fit(seen, patch_share)
        head.state["biases"] += prior_share * log_prior(self.photos.labels[seen], self.classes)
        return head

    def choose(self, among: np.ndarray, seed: int) -> tuple[float, float]:
        """The patch share and prior share that do best on real photos of unseen specimens."""
        labels, groups, classes = self.photos.labels, self.photos.groups, self.classes
        real = among & np.array([photo.origin == REAL for photo in self.photos.photos])
        # Copies follow their specimen. Blends and generated photos mix specimens, so they sit out.
        traceable = among & (groups >= 0)
        folds = np.full(len(labels), -1)
        folds[traceable] = group_folds(labels[traceable], groups[traceable], FOLDS, seed)
        scored = real & (folds >= 0)
        if not scored.any() or len(set(labels)) == 1:
            return PATCH_SHARES[1], PRIOR_SHARES[0]
        patch_shares, prior_shares, scores = PATCH_SHARES, PRIOR_SHARES, {}
        # A handful of photos cannot show what a class loses, so it is not put at risk.
        if np.bincount(labels[real], minlength=classes).min() < FEW_PHOTOS:
            patch_shares, prior_shares = PATCH_SHARES[1:], PRIOR_SHARES[:1]
        for patch_share in progress.track(patch_shares, len(patch_shares), "Choosing features"):
            logits, priors = torch.zeros(2, len(labels), classes)
            for fold in np.unique(folds[scored]):
                seen, unseen = traceable & (folds != fold), scored & (folds == fold)
                logits[unseen] = self.fit(seen, patch_share)(self.features[unseen])
                priors[unseen] = log_prior(labels[seen], classes)
            for prior_share in prior_shares:
                scores[patch_share, prior_share] = soft_macro_f1(
                    (logits + prior_share * priors)[scored], labels[scored]
                )
        return max(scores, key=lambda choice: scores[choice])


class Auto(Classifier):
    statistics: Tensors | None = None
    head: Head

    def learn_surface(self, photos: PhotoSet) -> Tensors:
        """Learn what an ordinary patch is. Stored statistics from these photos are used again,
        which keeps their cached features good after a label is corrected or a photo added."""
        digests = {photo.digest: photo for photo in photos.photos if photo.file}
        keys = {digest: int(digest[:15], 16) for digest in digests}
        folder = photos.cache and photos.cache / "patch-statistics"
        for stored in cached_files(folder) if folder else ():
            sources = stored.pop("sources").tolist()
            if set(sources) <= set(keys.values()) and 2 * len(sources) >= min(
                len(keys), ORDINARY_PHOTOS
            ):
                self.statistics = stored
                return stored
        progress.report(0, "Learning what an ordinary patch looks like")
        chosen = sorted(digests)[:ORDINARY_PHOTOS]  # Digests are as good as random.
        self.statistics = patch_statistics(
            photos.holding(map(digests.__getitem__, chosen)).pixels(PatchFeatures.side)
        )
        if folder:
            used = torch.tensor([keys[digest] for digest in chosen])
            write_tensors(
                folder / f"{cache_name(self.statistics)}.safetensors",
                self.statistics | {"sources": used},
            )
        return self.statistics

    def fit(self, inputs: FitInputs) -> None:
        photos = inputs.photos
        if self.statistics is None:
            self.learn_surface(photos)
        heads = Heads(torch.from_numpy(self.embed(photos)), photos)
        self.head = heads.best(np.ones(len(photos), bool), inputs.seed)

    def embed(self, photos: PhotoSet) -> np.ndarray:
        statistics = self.statistics
        assert statistics
        return photos.features_by(
            cache_name(statistics), PatchFeatures.side, lambda: patch_extractor(statistics)
        )

    def logits(self, embedding: np.ndarray) -> np.ndarray:
        return self.head(torch.from_numpy(embedding)).numpy()

    def appearance(self, embedding: np.ndarray) -> np.ndarray:
        return embedding[:, :WHOLE_FEATURES]

    def state(self) -> Tensors:
        return prefixed("statistics", self.statistics or {}) | prefixed(
            "head", dict(self.head.state.items())
        )

    def load(self, state: Tensors) -> None:
        self.statistics, self.head = under("statistics", state), Head(under("head", state))

    def network_for_export(self) -> tuple[int, nn.Module]:
        features = PatchFeatures()
        features.load_state_dict(self.statistics or {}, strict=False)
        return features.side, nn.Sequential(features, self.head)


CLASSIFIERS.add("auto", Auto)
