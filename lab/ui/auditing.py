"""The Data page's audit: galleries of findings, each with the edit that settles it."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import streamlit as st

from lab.data.audit import audit
from lab.data.dataset import Dataset, Edit, load_stored
from lab.ui.session import friendly, text
from lab.ui.widgets import page_of, picture
from lab.workflows.datasets import edit_dataset, undo_edit
from lab.workspace import Workspace

GALLERIES = {
    "Two labels": ("two_labels", "One picture stands under different labels. Keep the right one."),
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


class Editor:
    def __init__(self, dataset: Dataset, workspace: Workspace) -> None:
        self.dataset, self.workspace = dataset, workspace
        self.read_only = not workspace.owns("dataset", dataset.name)

    def apply(self, **edit: Any) -> None:
        with friendly():
            edit_dataset(self.dataset.name, Edit(**edit), workspace=self.workspace)

    def button(self, title: str, key: str, **edit: Any) -> None:
        st.button(title, key=key, on_click=self.apply, kwargs=edit, disabled=self.read_only)

    def relabel_box(self, rows: Iterable[int], key: str) -> None:
        def chosen() -> None:
            if label := st.session_state[key]:
                self.apply(action="relabel", rows=tuple(rows), label=label)
            st.session_state[key] = None

        st.selectbox(
            "Relabel",
            self.dataset.classes,
            None,
            key=key,
            on_change=chosen,
            placeholder="Relabel",
            label_visibility="collapsed",
            disabled=self.read_only,
        )

    def undo(self) -> None:
        with friendly():
            undo_edit(self.dataset.name, workspace=self.workspace)

    def undo_button(self) -> None:
        if edits := self.dataset.record.edits:
            title = f"Undo: {text(edits[-1])}"
            st.button(title, on_click=self.undo, icon=":material/undo:", disabled=self.read_only)


def show_audit(dataset: Dataset, workspace: Workspace) -> None:
    found, editor = audit(dataset), Editor(dataset, workspace)
    editor.undo_button()
    tables = {title: getattr(found, name) for title, (name, _) in GALLERIES.items()}
    st.caption(" · ".join(f"{title}: **{len(rows):,}**" for title, rows in tables.items()))
    views = [*(title for title, rows in tables.items() if len(rows)), "Classes", "All photos"]
    view = st.segmented_control("Show", views, default=views[0], required=True, key="finding")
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
                "exclude-extra",
                action="exclude",
                rows=extra,
            )
        _cards(editor, tables[view], view)
    else:
        label = st.selectbox("Class", dataset.classes, key="audit-class", width=420)
        _cards(editor, dataset.table[dataset.table.label == label], "all")


def _cards(editor: Editor, rows: pd.DataFrame, key: str) -> None:
    shown = rows.iloc[page_of(len(rows), 12, key)]
    with st.container(horizontal=True):
        for number, row in shown.to_dict("index").items():
            with st.container(border=True, width=190):
                picture(
                    load_stored(editor.dataset.file(row["file"])),
                    f"{row['label']} · {row['source'].rpartition('/')[2][:30]}",
                )
                if (
                    row["suggestion"] in editor.dataset.classes
                    and row["suggestion"] != row["label"]
                ):
                    editor.button(
                        f"Make it {text(row['suggestion'])}",
                        f"accept-{number}",
                        action="relabel",
                        rows=[number],
                        label=row["suggestion"],
                    )
                editor.relabel_box([number], f"relabel-{number}")
                editor.button("Exclude", f"exclude-{number}", action="exclude", rows=[number])


def _classes(editor: Editor, similar: list[list[str]], thin: list[str]) -> None:
    dataset = editor.dataset
    for kept, other in ((names[0], other) for names in similar for other in names[1:]):
        editor.button(
            f"Merge “{text(other)}” into “{text(kept)}”",
            f"merge-{other}",
            action="rename",
            old=other,
            label=kept,
        )
    if thin:
        st.warning(
            f"Too small to judge: {text(', '.join(thin))}. "
            "More specimens help more than any generator."
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        old = st.selectbox("Class", dataset.classes, key="rename-from", width=260)
        new = st.selectbox(
            "New name, or a class to merge into",
            dataset.classes,
            None,
            accept_new_options=True,
            key="rename-to",
            width=300,
        )
        if new and new != old:
            editor.button(
                "Merge" if new in dataset.classes else "Rename",
                "rename",
                action="rename",
                old=old,
                label=new,
            )
        editor.button(
            "Exclude this class",
            "exclude-class",
            action="exclude",
            rows=dataset.table.index[dataset.table.label == old].tolist(),
        )
