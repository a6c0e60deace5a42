"""What a saved classifier makes of new photos: the class, the decision, and where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from scipy.special import log_softmax
from torch import Tensor

from lab.classifiers.gate import Decision, decide, defect_scores
from lab.classifiers.saved import SavedClassifier
from lab.data.decode import shrink
from lab.data.photos import PhotoSet
from lab.locating.findings import Finding, findings_of, heat_of

UNSURE_BELOW = 0.6
TOO_NEAR = "it is probably good, but some known defects scored as low"
UNFAMILIAR = "it is unlike anything in training"
HINT = 0.5  # how much the photo's own call counts in naming a finding


@dataclass
class Call:
    probabilities: np.ndarray
    distances: np.ndarray  # to each reference photo
    status: str
    defect_score: float | None = None  # with a good class, as is the decision
    decision: Decision | None = None
    heat: np.ndarray | None = None  # [rows, columns] of cells, from 0 to 1
    findings: list[Finding] = field(default_factory=list)
    note: str = ""

    @property
    def label(self) -> int:
        return int(self.probabilities.argmax())


def inspect(
    saved: SavedClassifier,
    images: Sequence[Image.Image],
    sizes: Sequence[tuple[int, int]] = (),
    locate: bool = True,
) -> list[Call]:
    """`sizes` are those of the originals, if the images are smaller.

    Without `locate`, maps are made only if the call depends on them.
    """
    record, model, finder = saved.record, saved.model, saved.finder
    sizes = sizes or [image.size for image in images]
    maps: list[Tensor] = []
    features = None
    if finder and (locate or finder.joining):
        maps, features = finder.look(images, sizes)
    if features is None:
        embedding = model.embed(PhotoSet.of_images(map(shrink, images)))
    else:
        embedding = features.numpy()
    logits = model.logits(embedding)
    if finder and finder.joining:
        peaks = torch.stack([own.amax((1, 2)) for own in maps])
        logits = finder.joining(torch.from_numpy(logits), peaks).numpy()
    logs = log_softmax(logits.astype(float) / record.temperature, axis=1)

    calls = []
    distances = saved.references.distances(model.appearance(embedding))
    for row, size in enumerate(sizes):
        is_familiar = bool(distances[row].min() <= record.unfamiliar_beyond)
        sureness = "ok" if np.exp(logs[row].max()) >= UNSURE_BELOW else "unsure"
        call = Call(np.exp(logs[row]), distances[row], sureness if is_familiar else "unfamiliar")
        if record.good is not None:
            call.defect_score = round(float(defect_scores(logs[row, None], record.good)[0]), 4)
            call.decision = decide(call.defect_score, saved.threshold, is_familiar)
            if call.decision == "review":
                call.note = TOO_NEAR if is_familiar else UNFAMILIAR
        if maps:
            _locate(call, saved, maps[row], size)
        calls.append(call)
    return calls


def _locate(call: Call, saved: SavedClassifier, maps: Tensor, size: tuple[int, int]) -> None:
    finder, good = saved.finder, saved.record.good
    assert finder
    call.heat = heat_of(maps, finder.record.level).numpy()
    if call.decision == "pass":
        return
    hints = HINT * np.log(call.probabilities + 1e-9)
    if good is not None:
        hints[good] = -np.inf
    # A locator that learned from marks, with no good class, is the only one to see a clean photo.
    may_be_clean = good is None and finder.joining is not None
    is_suspect = not may_be_clean and (
        good is None or call.status != "unfamiliar" or call.label != good
    )
    call.findings = findings_of(maps, finder.record.level, hints, size, at_least_one=is_suspect)
    if may_be_clean and not call.findings:
        call.note = "no defect was found"
        call.status = "unsure" if call.status == "ok" else call.status


def suggest(saved: SavedClassifier, image: Image.Image, size: tuple[int, int]) -> list[Finding]:
    """For a photo that is known to show a defect, so there is always one."""
    assert saved.finder
    [maps], _ = saved.finder.look([image], [size])
    return findings_of(maps, saved.finder.record.level, np.zeros(len(maps)), size, True)
