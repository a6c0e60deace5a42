"""The Data page's views of a dataset: its photos, its split and its specimens."""

import pandas as pd
import streamlit as st
from PIL import Image

from lab.charts.counts import class_counts
from lab.data.dataset import Dataset
from lab.data.photos import square
from lab.data.split import DEFAULT_SPLIT
from lab.ui import address
from lab.ui.importing import show_set_aside
from lab.ui.session import friendly, text
from lab.ui.widgets import chart, gallery, page_of, picture, view_of
from lab.workflows.editing import resplit
from lab.workspace import Workspace


def images_of(dataset: Dataset, rows: pd.DataFrame) -> list[Image.Image]:
    return [view_of(stored) for stored in dataset.stored(rows)]


def overview(dataset: Dataset, workspace: Workspace) -> None:
    left, right = st.columns([2, 3], gap="medium")
    with left:
        chart(class_counts(dataset.counts), "counts")
        for line in dataset.notes():
            st.caption(text(line))
        show_set_aside(dataset.record.set_aside)
    with right:
        label = st.selectbox(
            "Class", dataset.classes, width=420, **address.view("class", dataset.classes)
        )
        rows = dataset.table[dataset.table.label == label]
        shown = rows.iloc[page_of(len(rows), 15, "gallery")]
        images = images_of(dataset, shown)
        gallery(images)
        resizing = st.expander(
            "Does the defect survive resizing?", key="resizing", on_change="rerun"
        )
        if resizing.open:
            with resizing:
                number = st.number_input("Photo on this page", 1, len(images), width=160) - 1
                _resized(images[number])


def _resized(image: Image.Image) -> None:
    uses = {
        224: "224 px: the classifier",
        128: "128 px: a generator",
        64: "64 px: a quick generator",
    }
    stored, *others = st.columns(4)
    with stored:
        picture(image, f"The working copy, {image.width}×{image.height}")
    for column, (side, use) in zip(others, uses.items(), strict=True):
        with column:
            picture(
                Image.fromarray(square(image, side)).resize((448, 448), Image.Resampling.NEAREST),
                use,
            )


def specimens(dataset: Dataset, workspace: Workspace) -> None:
    st.markdown(
        "Photos of one specimen stay on one side. "
        "Otherwise a test would ask about photos it has as good as seen."
    )
    st.dataframe(dataset.counts.rename_axis(index="Class", columns=None), width="content")
    if workspace.owns(dataset.item):
        with st.expander("Split again"), friendly():
            st.caption(
                "Runs trained on the present split can then be sampled, but no longer compared."
            )
            split = st.text_input("Train/val/test", DEFAULT_SPLIT, width=180)
            seed = st.number_input("Seed", 0, 2**31 - 1, dataset.record.seed, width=180)
            if st.button("Split", f"split-{dataset.id}"):
                resplit(dataset.id, split=split, seed=seed, workspace=workspace)
                st.rerun()
    sizes = dataset.table.group.value_counts()
    sizes = sizes[sizes > 1]
    st.subheader(f"{len(sizes):,} specimens have several photos", anchor=False)
    for group, size in sizes.iloc[page_of(len(sizes), 4, "groups")].items():
        rows = dataset.table[dataset.table.group == group]
        st.caption(
            text(
                f"{size} photos · {', '.join(rows.label.unique())} · "
                f"{', '.join(rows.split.unique())}"
            )
        )
        gallery(images_of(dataset, rows.head(8)))
