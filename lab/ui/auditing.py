"""The Data page's audit: galleries of findings, each with the edit that settles it."""

import pandas as pd
import streamlit as st

from lab.data.audit import audit
from lab.data.dataset import Dataset
from lab.data.record import Edit
from lab.ui import address
from lab.ui.editor import Editor
from lab.ui.session import text
from lab.ui.widgets import page_of, picture, view_of
from lab.workspace import Workspace

GALLERIES = {
    "Two labels": (
        "two_labels",
        "One picture has different labels. Keep the right one to exclude the others.",
    ),
    "Likely wrong labels": (
        "wrong_labels",
        "A model that had not seen these would call them something else.",
    ),
    "Exact duplicates": (
        "exact_duplicates",
        "The same pixels twice. They stay on one side of the split.",
    ),
    "Near duplicates": ("near_duplicates", "The same picture, resized, flipped or relit."),
    "Blurred": ("blurred", "Much softer than the rest of their class."),
    "Blank": ("blank", "Nearly one flat colour."),
}


def show_audit(dataset: Dataset, workspace: Workspace) -> None:
    found, editor = audit(dataset), Editor(dataset, workspace)
    tables = {title: getattr(found, name) for title, (name, _) in GALLERIES.items()}
    with st.container(horizontal=True, vertical_alignment="center"):
        counts = (f"{title}: **{len(rows):,}**" for title, rows in tables.items())
        st.caption(" · ".join(counts), width="stretch")
        editor.undo_button()
    views = [*(title for title, rows in tables.items() if len(rows)), "Classes", "All photos"]
    view = st.segmented_control(
        "Show", views, required=True, label_visibility="collapsed", **address.view("finding", views)
    )
    if found.similar_names and view != "Classes":
        st.warning("Some class names differ only in case or spacing. Merge them under Classes.")
    if view == "Classes":
        _classes(editor, found.similar_names, found.thin_classes)
    elif view in tables:
        st.markdown(GALLERIES[view][1])
        if "duplicates" in view:
            extra = tables[view].index[tables[view].duplicated("set")].tolist()
            editor.button(
                f"Keep one of each; exclude {len(extra):,}",
                Edit(action="exclude", rows=tuple(extra)),
            )
        _cards(editor, tables[view], view)
    else:
        label = st.selectbox(
            "Class", dataset.classes, width=420, **address.view("class", dataset.classes)
        )
        _cards(editor, dataset.table[dataset.table.label == label], f"all-{label}")


def _cards(editor: Editor, rows: pd.DataFrame, key: str) -> None:
    shown, classes = rows.iloc[page_of(len(rows), 12, key)], editor.dataset.classes
    columns = (shown.index.tolist(), shown.label, shown.suggestion, editor.dataset.stored(shown))
    with st.container(horizontal=True):
        for row, label, suggestion, stored in zip(*columns, strict=True):
            with st.container(border=True, width=190):
                picture(view_of(stored), f"{label} · {stored.source.rpartition('/')[2][:30]}")
                if suggestion in classes and suggestion != label:
                    edit = Edit(action="relabel", rows=(row,), label=suggestion)
                    editor.button(f"Make it {text(suggestion)}", edit)
                if "set" in rows and len(twins := rows.index[rows.set == rows.set[row]].drop(row)):
                    editor.button(
                        "Keep this one", Edit(action="exclude", rows=tuple(twins)), str(row)
                    )
                editor.relabel_box([row])
                editor.button("Exclude", Edit(action="exclude", rows=(row,)))


def _classes(editor: Editor, similar: list[list[str]], thin: list[str]) -> None:
    dataset = editor.dataset
    for kept, other in ((names[0], other) for names in similar for other in names[1:]):
        edit = Edit(action="rename", old=other, label=kept)
        editor.button(f"Merge “{text(other)}” into “{text(kept)}”", edit)
    if thin:
        st.warning(
            f"Too small to judge: {text(', '.join(thin))}. "
            "More specimens help more than any generator."
        )
    if editor.read_only:
        st.dataframe(dataset.counts.rename_axis(index="Class", columns=None), width="content")
        return
    key = f"{dataset.id}-{dataset.revision}"  # Both boxes empty after each edit.
    with st.container(horizontal=True, vertical_alignment="bottom"):
        old = st.selectbox("Class", dataset.classes, None, key=f"rename-from-{key}", width=260)
        new = st.selectbox(
            "New name, or a class to merge into",
            dataset.classes,
            None,
            accept_new_options=True,
            key=f"rename-to-{key}",
            width=300,
        )
        if old and new and new != old:
            title = "Merge" if new.strip() in dataset.classes else "Rename"
            editor.button(title, Edit(action="rename", old=old, label=new))
        if old:
            rows = tuple(dataset.table.index[dataset.table.label == old])
            editor.button("Exclude this class", Edit(action="exclude", rows=rows))
