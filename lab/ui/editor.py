"""Buttons that edit a dataset. Each does what it said when it was drawn, or nothing."""

from collections.abc import Iterable

import streamlit as st

from lab.data.dataset import Dataset
from lab.data.record import Edit
from lab.storage import fingerprint
from lab.ui.session import action, show_error, text
from lab.workflows.editing import edit_dataset, undo_edit
from lab.workspace import Workspace


class Editor:
    def __init__(self, dataset: Dataset, workspace: Workspace) -> None:
        self.dataset, self.workspace = dataset, workspace
        self.read_only = not workspace.owns(dataset.item)

    def button(self, title: str, edit: Edit, where: str = "") -> None:
        """An edit of one photo holds whatever else has changed; a wider one may not."""
        if self.read_only:
            return
        revision = None if len(edit.rows) == 1 else self.dataset.revision
        key = fingerprint([self.dataset.id, title, edit, where])
        options = {"revision": revision, "workspace": self.workspace}
        # A rename can fail for its name. The others fail only once their button has gone.
        control = key if edit.action == "rename" else ""
        apply = action(edit_dataset, self.dataset.id, edit, control=control, **options)
        st.button(title, f"{key}-{revision}", on_click=apply)
        show_error(key)

    def relabel_box(self, rows: Iterable[int], where: str = "") -> None:
        if self.read_only:
            return
        key = f"relabel-{fingerprint([self.dataset.id, where], rows := tuple(rows))}"

        def chosen() -> None:
            if label := st.session_state[key]:
                edit = Edit(action="relabel", rows=rows, label=label)
                action(edit_dataset, self.dataset.id, edit, control=key, workspace=self.workspace)()
            st.session_state[key] = None

        st.selectbox(
            "Relabel",
            self.dataset.classes,
            None,
            key=key,
            on_change=chosen,
            placeholder="Relabel",
            label_visibility="collapsed",
            accept_new_options=True,
        )
        show_error(key)

    def undo_button(self) -> None:
        """It is always there, so that nothing shifts under the pointer after an edit."""
        if self.read_only:
            st.caption(
                "This dataset is read-only, so no edit is kept. Import your own photos to edit."
            )
            return
        if not self.dataset.record.history:
            st.button("Undo", icon=":material/undo:", disabled=True)
            return
        latest = self.dataset.record.history[-1]
        st.button(
            f"Undo: {text(latest)}",
            f"undo-{self.dataset.id}-{latest.id}",
            on_click=action(undo_edit, self.dataset.id, change=latest.id, workspace=self.workspace),
            icon=":material/undo:",
        )
