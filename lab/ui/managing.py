"""Publish, delete and restore. Each button carries its item's id, so a stale one is harmless."""

import streamlit as st

import lab
from lab.items import Item, Kind, looks_like_id
from lab.sharing import Rights
from lab.trash import KEPT_DAYS
from lab.ui.layout import header
from lab.ui.session import action, friendly, text
from lab.wording import counted
from lab.workflows.deleting import dependants
from lab.workspace import Workspace


def manage(item: Item, workspace: Workspace) -> None:
    if not workspace.owns(item):
        return
    if Rights(workspace).is_owner:
        publish = not item.is_published
        header("actions").button(
            "Publish to visitors" if publish else "Hide from visitors",
            f"publish-{item.id}-{publish}",
            type="tertiary",
            help="Visitors can read it, and change nothing." if publish else None,
            on_click=action(
                lab.publish, item.kind, item.id, published=publish, workspace=workspace
            ),
        )
    if header("actions").button(
        "Delete", f"delete-{item.id}", type="tertiary", icon=":material/delete:"
    ):
        st.dialog(f"Delete this {item.kind}?")(_confirm_deletion)(item, workspace)


def _confirm_deletion(item: Item, workspace: Workspace) -> None:
    st.markdown(f"**{text(item.name)}** waits in the trash for {KEPT_DAYS} days, then it is gone.")
    if results := dependants(item, workspace):
        st.markdown(
            "These depend on it. They stay, but cannot use it until it is restored:\n"
            + "".join(f"\n- {text(result)}" for result in results)
        )
    else:
        st.markdown("Nothing depends on it.")
    if st.button(f"Move {text(item.name)} to the trash", f"confirm-{item.id}", type="primary"):
        with friendly():
            if workspace.get(item.kind, item.id):
                lab.delete(item.kind, item.id, workspace=workspace)
            st.rerun()


def _restore_button(item: Item, workspace: Workspace, where: str) -> None:
    restore = action(lab.restore, item.kind, item.id, workspace=workspace)
    st.button("Restore", f"restore-{where}-{item.id}", on_click=restore, icon=":material/undo:")


def show_missing(kind: Kind, wanted: str, workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if item := workspace.trash.get(kind, wanted):
            st.warning(f"The {kind} **{text(item.name)}** is in the trash.")
            _restore_button(item, workspace, "notice")
        else:
            named = "" if looks_like_id(wanted) else f", {text(wanted[:80])},"
            st.warning(
                f"The {kind} that you asked for{named} is not here. It was deleted, or is not "
                "published."
            )


def trash_button(workspace: Workspace) -> None:
    if not (contents := workspace.trash.contents()):
        return
    with st.popover(
        f"Trash ({len(contents)})", icon=":material/restore_from_trash:", type="tertiary"
    ):
        for deleted in contents:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(text(deleted), width="stretch")
                _restore_button(deleted.item, workspace, "trash")
        ids = tuple(deleted.item.id for deleted in contents)
        st.button(
            f"Destroy {counted(len(ids), 'item')} for good",
            f"empty-{'-'.join(ids)}",
            on_click=action(lab.empty_trash, ids, workspace=workspace),
            type="primary",
        )
