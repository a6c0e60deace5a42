"""The Data page's views of a dataset: its photos, its split and its specimens."""

import pandas as pd
import streamlit as st
from PIL import Image

from lab.charts.counts import class_counts
from lab.data.dataset import Dataset
from lab.data.originals import Stored
from lab.data.photos import square
from lab.data.placing import draw_mark
from lab.data.record import Edit
from lab.data.split import DEFAULT_SPLIT, LEFT_OUT
from lab.ui import address
from lab.ui.editor import Editor
from lab.ui.importing import show_set_aside
from lab.ui.session import friendly, text
from lab.ui.widgets import chart, gallery, page_of, picture, view_of
from lab.wording import counted
from lab.workflows.editing import resplit
from lab.workspace import Workspace

MAX_LISTED = 500  # photos in a menu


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
        shown = rows.iloc[page_of(len(rows), 15, f"gallery-{label}")]
        images = images_of(dataset, shown)
        gallery([_outlined(*pair) for pair in zip(images, dataset.stored(shown), strict=True)])
        if (shown["mask"] != "").any():
            st.caption("An orange outline is a defect's mask.")
        resizing = st.expander(
            "Does the defect survive resizing?", key="resizing", on_change="rerun"
        )
        if resizing.open:
            with resizing:
                number = st.number_input("Photo on this page", 1, len(images), width=160) - 1
                _resized(images[number])


def _outlined(view: Image.Image, stored: Stored) -> Image.Image:
    """A crop shows its mark by itself."""
    if not stored.box and (mask := stored.whole_mask()):
        draw_mark(view := view.copy(), mask.size, None, mask)
    return view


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
    if left_out := (dataset.table.split == LEFT_OUT).sum():
        st.warning(f"Left out of training, since their specimen is held out: {left_out:,}.")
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
    editor = Editor(dataset, workspace)
    sizes = (
        dataset.table.groupby("group").photo.nunique().sort_values(ascending=False, kind="stable")
    )
    sizes = sizes[sizes > 1]
    st.subheader(f"Specimens with several photos: {len(sizes):,}", anchor=False)
    editor.undo_button()
    if not editor.read_only:
        joining = st.expander("Join photos of one specimen", key="joining", on_change="rerun")
        if joining.open:
            with joining:
                _join_form(editor)
    for group, size in sizes.iloc[page_of(len(sizes), 4, "groups")].items():
        rows = dataset.table[dataset.table.group == group]
        with st.container(border=True):
            labels, parts = (", ".join(rows[column].unique()) for column in ("label", "split"))
            st.caption(text(f"{size} photos · {labels} · {parts}"))
            shown = rows.drop_duplicates("photo").head(8)
            gallery(
                images_of(dataset, shown),
                [source.rpartition("/")[2][-18:] for source in shown.source],
            )
            if not editor.read_only:
                _part_form(editor, rows)


def _chosen_rows(title: str, rows: pd.DataFrame, key: str) -> tuple[int, ...]:
    names = rows.drop_duplicates("photo").source.to_dict()
    return tuple(
        st.multiselect(title, names, format_func=lambda row: f"{names[row]} (#{row})", key=key)
    )


def _join_form(editor: Editor) -> None:
    dataset = editor.dataset
    st.caption(
        "No held-out photo moves. A training photo that joins a held-out specimen is left out, "
        "until you split again."
    )
    wanted = st.text_input("Part of their paths", width=300)
    rows = dataset.table[dataset.table.source.str.contains(wanted, case=False, regex=False)]
    key = f"{dataset.id}-{dataset.record.next_id}"  # The box empties after each edit.
    chosen = _chosen_rows("Photos", rows.head(MAX_LISTED), f"join-{key}")
    if wanted and not chosen and len(rows) > 1:
        title = f"Join all {counted(rows.photo.nunique(), 'photo')} that match"
        editor.button(title, Edit(action="join", rows=tuple(rows.index)))
    elif len(chosen) > 1:
        gallery(images_of(dataset, dataset.table.loc[list(chosen)]))
        editor.button("Join these", Edit(action="join", rows=chosen))


def _part_form(editor: Editor, rows: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"part-{editor.dataset.id}-{editor.dataset.record.next_id}-{rows.group.iloc[0]}"
        chosen = _chosen_rows("Photos that do not belong", rows.head(MAX_LISTED), key)
        title = "Part these from it" if chosen else "Part them all"
        editor.button(title, Edit(action="part", rows=chosen or tuple(rows.index)))
