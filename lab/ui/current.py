"""The current dataset, and which of its results is in view. Nothing stands in for a missing one."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from lab.data.dataset import Dataset, dataset_behind, open_dataset
from lab.items import RESULT_KINDS, Item, Kind
from lab.sharing import Rights
from lab.ui import address
from lab.ui.layout import header, note
from lab.ui.managing import show_missing, trash_button
from lab.ui.session import friendly, go_first_to, text
from lab.wording import counted
from lab.workspace import Workspace

APART = "none"  # in the address, in place of a dataset's id
APART_LABEL = "Results without a dataset"
CLASS_NAMES = ("class", "to_class")  # in the address; they mean nothing in another dataset


def _remembered() -> dict[Any, str]:
    """What follows the user from page to page: the dataset, and a result of each kind in each."""
    return st.session_state.setdefault("_remembered", {})


def _switch_dataset(dataset: str) -> None:
    if dataset != address.get("dataset"):
        address.put(dataset=dataset, **dict.fromkeys([*RESULT_KINDS, *CLASS_NAMES]))


def _place_of(result: Item, datasets: Sequence[Item]) -> str:
    return result.dataset if any(item.id == result.dataset for item in datasets) else APART


def open_item(item: Item, workspace: Workspace) -> None:
    """Bring it into view, here or on the next visit to its page."""
    if item.kind == "dataset":
        _switch_dataset(item.id)
        return
    place = _place_of(item, workspace.items("dataset"))
    _switch_dataset(place)
    _remembered()[item.kind, place] = item.id
    if address.get(item.kind):
        address.put(**{item.kind: item.id})


def _labels(items: Sequence[Item], workspace: Workspace) -> dict[str, str]:
    """By id. A visitor's item may share its name with one that the owner publishes later."""
    uses = Counter(item.name for item in items)
    return {
        item.id: item.name
        if uses[item.name] == 1 or workspace.owns(item)
        else f"{item.name} ({item.id[:4]}, read-only)"
        for item in items
    }


def _select(
    kind: Kind,
    labels: dict[str, str],
    chosen: str,
    changed: Callable[[str], None],
    width: int = 220,
) -> None:
    header("choices").selectbox(
        kind.title(),
        labels,
        None,
        format_func=labels.__getitem__,
        placeholder=f"Choose a {kind}",
        width=width,
        **address.tied(kind, chosen if chosen in labels else None, changed),
    )


def results_in(place: str, kind: Kind, workspace: Workspace) -> list[Item]:
    datasets = workspace.items("dataset")
    return [item for item in workspace.items(kind) if _place_of(item, datasets) == place]


def dataset_bar(workspace: Workspace, kind: Kind | None = None) -> Dataset | None:
    """The one place to choose the dataset. A result of `kind` in the address brings its own.

    None while there is no dataset, the chosen one is gone or damaged, or results stand apart.
    """
    datasets = workspace.items("dataset")
    labels = _labels(datasets, workspace)
    if any(results_in(APART, other, workspace) for other in RESULT_KINDS):
        labels[APART] = APART_LABEL
    wanted = address.get("dataset") or _remembered().get("dataset") or next(iter(labels), "")
    if kind and (result := workspace.get(kind, address.get(kind) or "")):
        wanted = _place_of(result, datasets)
    item = None if wanted == APART else workspace.get("dataset", wanted)
    _remembered()["dataset"] = wanted = item.id if item else wanted
    address.put(dataset=wanted or None)

    if labels:
        _select("dataset", labels, wanted, _switch_dataset)
    with header("notes"):
        trash_button(workspace)
    # One slot whatever it holds, so that the rest keeps its place.
    with st.container(), friendly():
        if item:
            dataset = open_dataset(item.id, workspace)
            if dataset.record.simulated:
                note("These photos are **simulated**, not real.")
            return dataset
        if wanted == APART:
            note("These came from another lab, or their dataset is deleted or not published.")
        elif wanted and not (kind and address.get(kind)):  # Else the result says what is missing.
            show_missing("dataset", wanted, workspace)
    return None


def needed_dataset(workspace: Workspace) -> Dataset:
    if not (dataset := dataset_bar(workspace)):
        stop_without_datasets(workspace)
        st.stop()
    return dataset


def stop_without_datasets(workspace: Workspace) -> None:
    if not workspace.items("dataset") and address.get("dataset") != APART:
        go_first_to("data", "There is no dataset yet. Import your photos first.")


def pick_result(
    kind: Kind, workspace: Workspace, if_none: str, title: Callable[[Item], str] | None = None
) -> Item | None:
    """Among the results of the current dataset.

    `title` says what to call each, if not by its name.
    """
    place = address.get("dataset") or ""
    items = results_in(place, kind, workspace)
    labels = {item.id: title(item) for item in items} if title else _labels(items, workspace)
    earlier = _remembered().get((kind, place))
    wanted = address.get(kind) or (earlier if earlier in labels else next(iter(labels), ""))
    item = workspace.get(kind, wanted)
    if item:
        _remembered()[kind, place] = wanted = item.id
    address.put(**{kind: wanted or None})
    if items:
        _select(
            kind,
            labels,
            wanted,
            lambda chosen: address.put(**{kind: chosen}),
            340 if title else 220,
        )
    if wanted and not item:
        show_missing(kind, wanted, workspace)
    elif not item:
        if place != APART and (apart := results_in(APART, kind, workspace)):
            if_none += f" Under Dataset, “{APART_LABEL}” holds {counted(len(apart), kind)}."
        st.info(if_none)
    return item


def show_provenance(result: Item, name: str, revision: str, workspace: Workspace) -> Dataset | None:
    """Say if the result's dataset, then called `name`, has changed or gone. Returns it."""
    dataset = dataset_behind(result, workspace)
    if dataset and dataset.revision != revision:
        st.warning("This was made before the dataset's latest change.", icon=":material/history:")
    elif not dataset and workspace.trash.get("dataset", result.dataset):
        show_missing("dataset", result.dataset, workspace)
    elif not dataset and result.dataset:
        fate = (
            "was deleted"
            if workspace.owns(result) and Rights(workspace).is_owner
            else "is not shared"
        )
        st.warning(f"Its dataset, {text(name)}, {fate}, so its photos are not available.")
    return dataset
