"""Classification scores, each class against the rest."""

import numpy as np
import pandas as pd

SCORE_NAMES = {
    "macro_f1": "F1",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "g_mean": "G-mean",
    "auc": "ROC AUC",
    "balanced_accuracy": "Balanced accuracy",
    "fpr": "False-positive rate",
    "loss": "Loss",
}


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise, float), where=bottom > 0)


def roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, ties counting half."""
    hits, misses = positive.sum(), (~positive).sum()
    if not hits or not misses:
        return np.nan
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[positive].sum() - hits * (hits + 1) / 2) / (hits * misses))


def roc_points(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False- and true-positive rates at each distinct score."""
    counts = pd.DataFrame({"false": ~positive, "true": positive}).groupby(-scores).sum().cumsum()
    rates = np.vstack([[0, 0], counts / counts.iloc[-1].clip(lower=1)])
    return rates[:, 0], rates[:, 1]


def class_scores(truth: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """A row a class. A class with no test photo has no scores."""
    classes = probabilities.shape[1]
    matrix = confusion(truth, probabilities.argmax(1), classes)
    tp, photos = np.diag(matrix), matrix.sum(1)
    fp, fn = matrix.sum(0) - tp, photos - tp
    tn = len(truth) - tp - fp - fn
    recall, specificity = ratio(tp, photos), ratio(tn, tn + fp)
    surprise = -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-12))
    scores = pd.DataFrame(
        {
            "f1": ratio(2 * tp, 2 * tp + fp + fn),
            "accuracy": (tp + tn) / len(truth),
            "precision": ratio(tp, tp + fp, otherwise=0),
            "recall": recall,
            "specificity": specificity,
            "g_mean": np.sqrt(recall * specificity),
            "auc": [roc_auc(truth == label, probabilities[:, label]) for label in range(classes)],
            "balanced_accuracy": (recall + specificity) / 2,
            "fpr": 1 - specificity,
            "loss": ratio(np.bincount(truth, surprise, classes), photos),
        }
    )
    scores.loc[photos == 0] = np.nan
    return scores.assign(photos=photos, tp=tp, fp=fp, fn=fn, tn=tn)


def overall_scores(by_class: pd.DataFrame) -> dict[str, float]:
    """Means over the tested classes; accuracy and loss are over photos."""
    scores = by_class.rename(columns={"f1": "macro_f1"})[list(SCORE_NAMES)].mean().to_dict()
    photos = by_class.photos.sum()
    return scores | {
        "accuracy": by_class.tp.sum() / photos,
        "loss": (by_class.loss * by_class.photos).sum() / photos,
    }
