"""scikit-learn's classifiers, all on the same standardised and reduced frozen features."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn

from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import Classifier, FitInputs
from lab.errors import LabError
from lab.features.extractors import EXTRACTORS
from lab.tensors import Tensors

if TYPE_CHECKING:
    from onnx import ModelProto

COMPONENTS = 128
FLOOR = 1e-4  # Trees and neighbours give probabilities of exactly 0.
# Each takes the sklearn package, the number of photos and the seed.
ESTIMATORS: dict[str, Callable[[Any, int, int], Any]] = {
    "svm": lambda sk, _, seed: sk.svm.SVC(C=10, random_state=seed),
    "random-forest": lambda sk, _, seed: sk.ensemble.RandomForestClassifier(200, random_state=seed),
    "gbdt": lambda sk, _, seed: sk.ensemble.HistGradientBoostingClassifier(
        max_iter=60,
        max_leaf_nodes=8,
        min_samples_leaf=3,
        l2_regularization=1,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    ),
    "decision-tree": lambda sk, _, seed: sk.tree.DecisionTreeClassifier(random_state=seed),
    "naive-bayes": lambda sk, _, seed: sk.naive_bayes.GaussianNB(var_smoothing=1e-2),
    "knn": lambda sk, photos, _: sk.neighbors.KNeighborsClassifier(
        min(5, photos), weights="distance"
    ),
    "ann": lambda sk, _, seed: sk.neural_network.MLPClassifier(128, alpha=0.01, random_state=seed),
}


class Classical(Classifier):
    """Saved as its training features and refitted on loading, so no estimator is pickled."""

    def fit(self, inputs: FitInputs) -> None:
        features, labels = self.embed(inputs.photos), inputs.photos.labels
        # n distinct rows span n - 1 axes. Any further one is rounding noise, on which trees split.
        components = np.clip(len(np.unique(features, axis=0)) - 1, 1, COMPONENTS)
        state = {"features": features, "labels": labels, "seed": inputs.seed}
        state["components"] = min(components, features.shape[1])
        self.load({key: torch.as_tensor(value) for key, value in state.items()})

    def load(self, state: Tensors) -> None:
        import sklearn
        from sklearn.decomposition import PCA
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self._state = state
        features, seed = state["features"].numpy(), int(state["seed"])
        self.pipeline = make_pipeline(
            StandardScaler(),
            PCA(int(state["components"]), random_state=seed),
            ESTIMATORS[self.name](sklearn, len(features), seed),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.pipeline.fit(features, state["labels"].numpy())

    def logits(self, embedding: np.ndarray) -> np.ndarray:
        if self.name != "svm":
            return np.log(self.pipeline.predict_proba(embedding) + FLOOR)
        margins = self.pipeline.decision_function(embedding)
        return np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins

    def state(self) -> Tensors:
        return self._state

    def network_for_export(self) -> tuple[int, nn.Module]:
        kind = EXTRACTORS[self.features]
        return kind.side, kind()

    def finish_onnx(self, model: "ModelProto", opset: int) -> str:
        from onnx import compose, helper, numpy_helper
        from skl2onnx import to_onnx

        options: dict[str, Any] = {"zipmap": False}
        example = self._state["features"].numpy()[:1]
        try:
            head = to_onnx(
                self.pipeline,
                example,
                options={id(self.pipeline[-1]): options},
                target_opset={"": opset, "ai.onnx.ml": 3},
            )
        except (ValueError, TypeError, RuntimeError) as error:
            raise LabError(
                f"skl2onnx cannot convert this {self.name} classifier. Export another."
            ) from error
        graph = compose.add_prefix(head, "head_").graph
        model.opset_import.extend(entry for entry in head.opset_import if entry.domain)
        model.graph.initializer.extend(
            [*graph.initializer, numpy_helper.from_array(np.array(FLOOR, np.float32), "floor")]
        )
        model.graph.node.extend(
            [helper.make_node("Identity", ["features"], [graph.input[0].name]), *graph.node]
        )
        if self.name == "svm":
            return graph.output[1].name
        model.graph.node.append(
            helper.make_node("Add", [graph.output[1].name, "floor"], ["floored"])
        )
        model.graph.node.append(helper.make_node("Log", ["floored"], ["logits"]))
        return "logits"


for _name in ESTIMATORS:
    CLASSIFIERS.add(_name, Classical)
