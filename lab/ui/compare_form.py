"""The Compare page's forms: a grid of one's own, or one of the papers' experiments."""

from typing import Any

import streamlit as st

from lab.augmenters import AUGMENTERS
from lab.augmenters.methods import model_methods
from lab.classifiers import CLASSIFIERS
from lab.data.dataset import Dataset
from lab.evaluation.schema import CompareSettings
from lab.generators import GENERATORS
from lab.jobs.queue import OUTPUT
from lab.sharing import Rights
from lab.storage import fingerprint
from lab.ui.jobs import start_job, weights_notice
from lab.ui.widgets import budget_choice, geometric_choice
from lab.wording import duration
from lab.workflows.compare_plan import (
    CHEAP_AUGMENTERS,
    estimate_seconds,
    fitting_runs,
    models_in,
    resolve,
)
from lab.workspace import Workspace

MODES = {
    "quick": "Quick: the held-out photos",
    "thorough": "Thorough: five folds, generators refitted",
}


def comparison_form(dataset: Dataset, workspace: Workspace) -> None:
    runs: dict[str, dict[str, str]] = {}  # model: names by id
    for run in fitting_runs(dataset, workspace):
        runs.setdefault(run.record.settings.model, {})[run.item.id] = run.name
    methods = [
        *AUGMENTERS.names(),
        *(method for model in GENERATORS.names() for method in model_methods(model)),
    ]
    left, right = st.columns(2)
    augmenters = left.multiselect("Methods", methods, [*CHEAP_AUGMENTERS, *list(runs)[:1]])
    classifiers = right.multiselect(
        "Classifiers", CLASSIFIERS.names(), CompareSettings().classifiers
    )
    with st.container(horizontal=True):
        mode = st.selectbox("Mode", list(MODES), format_func=MODES.__getitem__, width=360)
        chosen = [
            st.selectbox(
                f"Run of {model}", runs[model], format_func=runs[model].__getitem__, width=300
            )
            for model in models_in(tuple(augmenters))
            if model in runs
        ]
    options: dict[str, Any] = {
        "augmenters": augmenters,
        "classifiers": classifiers,
        "mode": mode,
        "runs": chosen,
    }
    with st.expander("Advanced"):
        if st.toggle("Set the budget of each model that is trained"):
            options |= budget_choice(1.0, 500, "compare")
        options["geometric"] = geometric_choice("compare-operations")
        with st.container(horizontal=True):
            options["features"] = st.selectbox("Frozen features", ["resnet18", "dinov2"], width=160)
            options["repeats"] = st.number_input("Repeats", 1, 20, width=140)
            options["seed"] = st.number_input("Seed", 0, 10**6, width=140)
            cluster = (
                {}
                if not Rights(workspace).is_owner
                else {
                    "scheduler": st.text_input(
                        "Dask scheduler", placeholder="tcp://host:8786", width=260
                    )
                    or None
                }
            )
    if not augmenters or not classifiers:
        st.info("Choose at least one method and one classifier.")
        return
    if any(not CLASSIFIERS[name].learns_in_steps for name in classifiers):
        weights_notice(workspace, "Every classifier but `dcnn` and the `scratch` ones")
    seconds = estimate_seconds(dataset, *resolve(dataset, CompareSettings(**options), workspace))
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = st.button(
            "Compare",
            f"compare-{fingerprint([dataset.id], chosen)}",
            type="primary",
            icon=":material/play_arrow:",
        )
        st.caption(f"About {duration(seconds)} on two cores. Earlier results are reused.")
    if clicked:
        start_job(
            workspace,
            dataset.item,
            f"Compare on {dataset.name}",
            "compare",
            dataset=dataset.id,
            **options,
            **cluster,
        )


def experiment_form(dataset: Dataset, workspace: Workspace) -> None:
    from lab.workflows.experiments import EXPERIMENTS

    budget = {}
    if st.toggle(
        "Set the budget of each model", help="By default, each trains until it has learned."
    ):
        budget = budget_choice(0.5, 500, "experiment")
    st.caption("Each ends in a report to download. Times are for two cores, with nothing cached.")
    for name, experiment in EXPERIMENTS.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            clicked = st.button("Run", key=f"experiment-{dataset.id}-{name}")
            seconds = experiment.seconds(dataset, **budget)
            st.markdown(f"{experiment.summary} **About {duration(seconds)}.**", width="stretch")
        if clicked:
            start_job(
                workspace,
                dataset.item,
                f"Experiment: {name}",
                "run_experiment",
                experiment=name,
                dataset=dataset.id,
                out=OUTPUT,
                **budget,
            )
