"""A classifier in the workspace, with what it needs to say how sure and how familiar it is."""

import secrets
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from pydantic import AliasChoices, Field
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import Classifier
from lab.classifiers.finder import Finder, FinderRecord
from lab.classifiers.gate import DEFAULT_MAX_ESCAPE, defect_scores, threshold_for
from lab.classifiers.synthesis import Synthesis
from lab.data.photos import PhotoSet
from lab.items import Item
from lab.storage import Record
from lab.tensors import Tensors, damaged, prefixed, read_tensors, under, write_tensors
from lab.workspace import Workspace

REFERENCES_A_CLASS = 400
FAMILIAR_SHARE = 0.99  # of the training specimens, each judged by the others


class ClassifierRecord(Record):
    dataset: str  # its name at the time; the item holds its id
    revision: str
    simulated: bool
    classes: tuple[str, ...]
    kind: str  # a registered classifier
    features: str
    trained_on: list[int]  # photos a class
    judged_by: str  # how the predictions below were kept from the training
    weights: str = ""  # the file; a refit writes a new one, then this record
    levels: tuple[float, float] | None = None  # its dataset's black and white, over 8 bits
    good: int | None = None  # the class with no defect
    max_escape: float = DEFAULT_MAX_ESCAPE
    crops: bool = False  # It learned from the crops around boxes.
    finder: FinderRecord | None = None
    may_synthesise: bool = True
    synthesis: Synthesis | None = None  # if grafts were tried
    temperature: float = 1.0
    unfamiliar_beyond: float = 0.0
    reference_files: list[str] = []
    reference_labels: list[int] = []
    # Predictions on photos whose specimen the predicting model had not seen.
    files: list[str]
    truth: list[int]
    groups: list[int]
    predicted: list[int] = Field(
        default=[], validation_alias=AliasChoices("predicted", "called")
    )  # format 1
    confidence: list[float] = []
    defect_scores: list[float] = []  # with a good class

    def threshold(self, max_escape: float | None = None) -> float:
        """The defect score under which a photo passes."""
        is_defect = np.array(self.truth, int) != self.good
        scores, groups = (
            np.array(column)[is_defect] for column in (self.defect_scores, self.groups)
        )
        return threshold_for(scores, groups, max_escape or self.max_escape)


def fit_temperature(logits: np.ndarray, truth: np.ndarray) -> float:
    """Platt's soft targets keep a flawless record from turning into certainty."""
    if len(set(truth)) < 2:
        return 1.0
    doubt = 1 / (len(truth) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits / np.exp(log_temperature), axis=1)
        return -((1 - doubt) * logs[np.arange(len(truth)), truth].mean() + doubt * logs.mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


class References:
    """Training photos' appearance, for the nearest ones and for the distance to them."""

    def __init__(self, state: Tensors) -> None:
        self.mean, self.std, self.rows = (
            state[key].float().numpy() for key in ("mean", "std", "rows")
        )

    @staticmethod
    def state_of(appearance: np.ndarray) -> Tensors:
        mean, std = appearance.mean(0), appearance.std(0)
        std += 0.1 * std.mean() + 1e-6
        rows = torch.from_numpy((appearance - mean) / std).half()
        return {"mean": torch.from_numpy(mean), "std": torch.from_numpy(std), "rows": rows}

    def distances(self, appearance: np.ndarray) -> np.ndarray:
        """[photos, references], in deviations a feature."""
        return _distances((appearance - self.mean) / self.std, self.rows)

    def usual_limit(self, groups: np.ndarray) -> float:
        distances = _distances(self.rows, self.rows)
        nearest = np.where(groups[:, None] == groups, np.inf, distances).min(1)
        return float(min(np.quantile(nearest.clip(max=1e6), FAMILIAR_SHARE, method="higher"), 1e6))


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return torch.cdist(torch.from_numpy(a), torch.from_numpy(b)).numpy() / a.shape[1] ** 0.5


def write_classifier(
    folder: Path,
    classifier: Classifier,
    finder: Finder | None,
    record: ClassifierRecord,
    real: PhotoSet,
    embedding: np.ndarray,
    unseen_logits: np.ndarray,
) -> None:
    """`real` are its real training photos, with their `embedding`. `unseen_logits` belong to
    `record.files`."""
    record.finder = finder.record if finder else None
    record.temperature = fit_temperature(unseen_logits, np.array(record.truth))
    probabilities = (
        softmax(unseen_logits / record.temperature, axis=1) if len(unseen_logits) else unseen_logits
    )
    record.predicted, record.confidence = (
        probabilities.argmax(1).tolist(),
        probabilities.max(1).round(4).tolist(),
    )
    if record.good is not None:
        scores = defect_scores(unseen_logits / record.temperature, record.good)
        record.defect_scores = scores.astype(float).round(4).tolist()
    rows = real.rows_within(REFERENCES_A_CLASS)
    shown, references = real.take(rows), References.state_of(classifier.appearance(embedding[rows]))
    record.unfamiliar_beyond = References(references).usual_limit(shown.groups)
    record.reference_files = [photo.file for photo in shown.photos if photo.file]
    record.reference_labels = shown.labels.tolist()
    record.weights = f"weights-{secrets.token_hex(4)}.safetensors"
    write_tensors(
        folder / record.weights,
        prefixed("model", classifier.state())
        | prefixed("references", references)
        | prefixed("finder", finder.state() if finder else {}),
    )
    record.write(folder / "classifier.json")
    for older in set(folder.glob("weights-*.safetensors")) - {folder / record.weights}:
        older.unlink()


class SavedClassifier:
    def __init__(self, item: Item) -> None:
        self.item, self.folder, self.name = item, item.folder, item.name
        self.record = ClassifierRecord.read(item.folder / "classifier.json")

    @property
    def revision(self) -> str:
        """Changes with each refit, and with the escape rate."""
        return f"{self.record.weights}-{self.record.max_escape}"

    @cached_property
    def threshold(self) -> float:
        return self.record.threshold()

    @cached_property
    def _parts(self) -> tuple[Classifier, References, Finder | None]:
        record, file = self.record, self.folder / self.record.weights
        state = read_tensors(file)
        model = CLASSIFIERS[record.kind](record.kind, len(record.classes), record.features)
        try:
            model.load(under("model", state))
            finder = None
            if record.finder:
                statistics = under("model/statistics", state)
                finder = Finder.load(record.finder, statistics, under("finder", state))
            return model, References(under("references", state)), finder
        except (KeyError, RuntimeError) as error:
            raise damaged(file) from error

    @property
    def model(self) -> Classifier:
        return self._parts[0]

    @property
    def references(self) -> References:
        return self._parts[1]

    @property
    def finder(self) -> Finder | None:
        return self._parts[2]


@lru_cache(maxsize=4)
def _opened(item: Item, changed: int) -> SavedClassifier:
    return SavedClassifier(item)


def open_classifier(name: str, workspace: Workspace) -> SavedClassifier:
    item = workspace.open("classifier", name)
    return _opened(item, (item.folder / "classifier.json").stat().st_mtime_ns)
