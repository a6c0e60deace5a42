"""Classification scores, each class against the rest."""

import numpy as np
import pandas as pd
from sklearn import metrics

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

# What every table of a comparison's results starts with.
LEADING_COLUMNS = (
    "augmenter",
    "classifier",
    "macro_f1",
    "f1_low",
    "f1_high",
    "accuracy",
    "g_mean",
    "auc",
)

HEADINGS = SCORE_NAMES | {
    "augmenter": "Method",
    "classifier": "Classifier",
    "class": "Class",
    "f1": "F1",
    "f1_low": "F1, at least",
    "f1_high": "F1, at most",
    "val_macro_f1": "F1, validation",
    "test_macro_f1": "F1, test",
    "vs_none": "Against none",
    "vs_geometric": "Against geometric",
    "photos": "Photos",
    "tp": "Found",
    "fp": "False alarms",
    "fn": "Missed",
    "tn": "Rightly rejected",
}


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes."""
    return (
        metrics.confusion_matrix(truth, predicted, labels=range(classes))
        if len(truth)
        else np.zeros((classes, classes), int)
    )


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise, float), where=bottom > 0)


def roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, ties counting half."""
    return metrics.roc_auc_score(positive, scores) if 0 < positive.mean() < 1 else np.nan


def roc_points(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False- and true-positive rates at each distinct score."""
    return metrics.roc_curve(positive, scores)[:2]


def class_scores(truth: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """A row a class. A class with no test photo has no scores."""
    classes, predicted = probabilities.shape[1], probabilities.argmax(1)
    labels = np.arange(classes)
    tn, fp, fn, tp = (
        metrics.multilabel_confusion_matrix(truth, predicted, labels=labels).reshape(-1, 4).T
    )
    precision, recall, f1, photos = metrics.precision_recall_fscore_support(
        truth, predicted, labels=labels, zero_division=0
    )
    specificity = ratio(tn, tn + fp)
    surprise = -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-12))
    scores = pd.DataFrame(
        {
            "f1": f1,
            "accuracy": (tp + tn) / len(truth),
            "precision": precision,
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
    return scores.assign(photos=photos.astype(int), tp=tp, fp=fp, fn=fn, tn=tn)


def overall_scores(by_class: pd.DataFrame) -> dict[str, float]:
    """Means over the tested classes; accuracy and loss are over photos."""
    scores = by_class.rename(columns={"f1": "macro_f1"})[list(SCORE_NAMES)].mean().to_dict()
    photos = by_class.photos.sum()
    return scores | {
        "accuracy": by_class.tp.sum() / photos,
        "loss": (by_class.loss * by_class.photos).sum() / photos,
    }
