"""The Data page's rebalancing: a method and counts, a preview, and the download."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from lab.augmenters import AUGMENTERS
from lab.augmenters.methods import Method, model_methods, parse_method
from lab.augmenters.settings import MAX_TARGET, Targets
from lab.charts.counts import class_counts
from lab.data.dataset import Dataset
from lab.data.variation_settings import Geometric
from lab.generators.runs import Run
from lab.jobs.queue import OUTPUT
from lab.storage import fingerprint
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import next_step, text
from lab.ui.widgets import chart, gallery, geometric_choice
from lab.workflows.compare_plan import fitting_runs
from lab.workflows.rebalance import augmenter_for, marking_methods
from lab.workspace import Workspace

PREVIEWED = 5
FORMATS = {
    "folders": "A folder for each class",
    "yolo": "YOLO: whole photos with boxes",
    "coco": "COCO: whole photos with boxes and masks",
    "masks": "Whole photos with mask images",
}


def _training_counts(dataset: Dataset) -> pd.Series:
    return dataset.counts.train[list(dataset.training_classes)]


def _targets(dataset: Dataset) -> Targets:
    counts = _training_counts(dataset)
    ways = ["As the largest class", "A fixed count", "Class by class"]
    way = st.segmented_control("Photos in each class", ways, default=ways[0], required=True)
    if way == "Class by class":
        table = pd.DataFrame({"Now": counts, "Target": counts.max()}).rename_axis("Class")
        column = st.column_config.NumberColumn(
            min_value=1, max_value=MAX_TARGET, step=1, required=True
        )
        edited = st.data_editor(table, disabled=["Class", "Now"], column_config={"Target": column})
        return Targets(
            per_class=edited.Target.to_dict(), undersample=st.toggle("Also cut larger classes")
        )
    count = (
        st.number_input("Count", 1, MAX_TARGET, int(counts.median()), width=160)
        if way != ways[0]
        else None
    )
    only = st.multiselect("Only these classes", dataset.training_classes, placeholder="All")
    return Targets(
        count=count,
        only=tuple(only) or None,
        undersample=bool(count) and st.toggle("Also cut larger classes"),
    )


@st.cache_data(show_spinner="Making a preview", max_entries=16)
def _preview(
    _dataset: Dataset,
    _workspace: Workspace,
    identity: str,
    method: str,
    run: str | None,
    geometric: str,
    label: int,
) -> tuple[list[np.ndarray], list[str]]:
    few = _dataset.sample(19)  # Enough for a look, and quick at any size of dataset.
    operations = Geometric.model_validate_json(geometric)
    for_every_class = str(replace(parse_method(method), rare_only=False))
    augmenter = augmenter_for(_dataset, for_every_class, run, operations, _workspace, few)
    made = augmenter.make(label, PREVIEWED, np.random.default_rng(0))
    return [np.asarray(photo.load()) for photo in made], augmenter.notes


def _method_and_run(runs: list[Run]) -> tuple[Method, str | None]:
    models = dict.fromkeys(run.record.settings.model for run in runs)
    names = [*AUGMENTERS.names(), *(name for model in models for name in model_methods(model))]
    method = parse_method(st.selectbox("Method", names, names.index("geometric")))
    own = {r.item.id: r.name for r in runs if method.model in ("", r.record.settings.model)}
    if method.model:
        return method, st.selectbox("Run", own, format_func=own.__getitem__)
    st.caption(AUGMENTERS[method.name].summary)
    if not runs:
        next_step("train", "Train a generator for more methods")
    elif AUGMENTERS[method.name].takes_run:
        return method, st.selectbox(
            "New shapes from a run", own, None, own.__getitem__, placeholder="Real defects alone"
        )
    return method, None


def _format(dataset: Dataset, method: Method) -> str:
    if not (dataset.has_places and method.name in marking_methods()):
        return "folders"
    return st.selectbox("Format", FORMATS, format_func=FORMATS.__getitem__)


def show_rebalancing(dataset: Dataset, workspace: Workspace) -> None:
    if not dataset.training_classes:
        st.info("No training photo is left. Split the dataset again.")
        return
    runs = fitting_runs(dataset, workspace)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        parsed, run = _method_and_run(runs)
        method, format = parsed.name, _format(dataset, parsed)
        # Finishing obeys the switches for flips too.
        has_operations = parsed.model or AUGMENTERS[method].uses_geometric
        geometric = geometric_choice("rebalance-operations") if has_operations else Geometric()
        targets = _targets(dataset)
        if st.button(
            "Build the rebalanced set", f"build-{dataset.id}-{method}-{run}", type="primary"
        ):
            options = {"method": method, "run": run, "targets": targets, "geometric": geometric}
            start_job(
                workspace,
                dataset.item,
                f"Rebalance {dataset.name} by {method}",
                "rebalance",
                dataset=dataset.id,
                format=format,
                out=OUTPUT,
                **options,
            )
        show_jobs(workspace, dataset.item, "rebalance", dataset.revision)
    with right:
        real = _training_counts(dataset)
        wanted = targets.resolve(dataset.training_classes, real.to_numpy())
        after = np.where(parsed.tops_up(real.to_numpy()), wanted, real.clip(upper=wanted))
        kept = real.clip(upper=after)
        chart(class_counts(pd.DataFrame({"real": kept, "added": after - kept})), "after")
        label = dataset.training_classes.index(
            st.selectbox("Preview", dataset.training_classes, int(real.argmin()), width=420)
        )
        st.caption("Real")
        gallery([photo.load() for photo in dataset.sample(PREVIEWED).of_class(label).photos])
        made, notes = _preview(
            dataset,
            workspace,
            fingerprint([dataset.id, dataset.revision], [r.revision for r in runs]),
            method,
            run,
            geometric.model_dump_json(),
            label,
        )
        if made:
            st.caption(text(f"Added by {method}. {' '.join(notes)}"))
            gallery(made)
