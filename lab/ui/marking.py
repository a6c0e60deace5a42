"""The Data page's tool for marking where defects are."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import streamlit as st

from lab.data.dataset import Dataset
from lab.data.originals import Stored
from lab.data.placing import draw_mark
from lab.features.weights import ESSENTIAL, local_weights
from lab.items import Item
from lab.threads import on_lasting_thread
from lab.ui import address
from lab.ui.editor import Editor
from lab.ui.session import action, text
from lab.ui.widgets import data_url
from lab.workflows.marking import mark_photo, markable
from lab.workspace import Workspace

if TYPE_CHECKING:  # The Data page opens without torch.
    from lab.classifiers.saved import SavedClassifier

SHOWN_PIXELS, SUGGESTED = 2_000_000, 5
HTML, CSS, JS = (
    Path(__file__).with_suffix(kind).read_text("utf-8") for kind in (".html", ".css", ".js")
)


def marking(dataset: Dataset, workspace: Workspace) -> None:
    if (rows := markable(dataset)).empty:
        st.info("Every defect here has a box already, or there is none to mark.")
        return
    row = _current(rows)
    if row is None:
        st.warning("That photo is not here to mark.")
        st.button("Go to the first unmarked photo", on_click=lambda: address.put(mark=None))
        return
    [stored] = dataset.stored(rows.loc[[row]])
    label, done = (
        rows.label[row],
        (rows["mask"] != "").groupby(rows.label, sort=False).agg(["sum", "size"]),
    )

    def turn_to(name: str) -> None:
        address.put(mark=_first(rows[rows.label == name]))

    view, side = st.columns([3, 1], gap="medium")
    with side:
        st.markdown("Marks teach the classifier where to look. The rarest classes come first.")
        st.selectbox("Class", done.index, **address.tied("mark-class", label, turn_to))
        st.caption(f"{done['sum'][label]:,} of its {done['size'][label]:,} photos are marked.")
        Editor(dataset, workspace).undo_button()
    with view:
        st.markdown(f"**{text(label)}** · {text(stored.source)}")
        _canvas(dataset, rows, row, stored, workspace)


def _first(rows: pd.DataFrame) -> int:
    return int(rows.index[(rows["mask"] != "").argmin()])


def _current(rows: pd.DataFrame) -> int | None:
    address.put(mark=(wanted := address.get("mark") or str(_first(rows))))
    return next((row for row in rows.index.tolist() if str(row) == wanted), None)


def _canvas(
    dataset: Dataset, rows: pd.DataFrame, row: int, stored: Stored, workspace: Workspace
) -> None:
    from lab.charts.overlay import enlarged

    image, is_mine = enlarged(stored.decoded(SHOWN_PIXELS)), workspace.owns(dataset.item)
    if mask := stored.whole_mask():
        draw_mark(image, mask.size, None, mask)
    order = rows.index.tolist()

    def move(step: int, to_unmarked: bool) -> None:
        following = np.roll(order, -order.index(row) - step)
        address.put(mark=_first(rows.loc[following]) if to_unmarked else following[0])

    def answered() -> None:
        """An answer names its photo, so one that comes twice or late changes nothing else."""
        if (
            not (answer := st.session_state["marker"].answer)
            or answer.get("photo") != f"{dataset.id}-{row}"
        ):
            return
        if is_mine and answer.get("shapes") is not None:
            shapes = {key: answer["shapes"][key] for key in ("boxes", "strokes", "suggested")}
            action(mark_photo, dataset.id, row, **shapes, workspace=workspace)()
        move(int(answer["step"]), to_unmarked=answer.get("shapes") is not None)

    classifiers = workspace.items("classifier", dataset.id)
    data = {
        "photo": f"{dataset.id}-{row}",
        "state": dataset.revision,
        "image": data_url(image),
        "isMarked": bool(mask),
        "suggestion": [] if mask else _suggestion(tuple(classifiers), stored, workspace),
    }
    marker = st.components.v2.component("marker", html=HTML, css=CSS, js=JS)
    marker(key="marker", data=data, on_answer_change=answered)


def _suggestion(classifiers: tuple[Item, ...], stored: Stored, workspace: Workspace) -> list:
    """Boxes as fractions of the photo, from the latest classifier that can locate."""
    from lab.classifiers.saved import open_classifier

    for item in classifiers:
        saved = open_classifier(item.id, workspace)
        finder = saved.record.finder
        if (
            finder
            and not saved.record.crops
            and (finder.eye == "filters" or all(map(local_weights, ESSENTIAL)))
        ):
            return _found(saved, stored)
    return []


@lru_cache(maxsize=64)
@on_lasting_thread
def _found(saved: "SavedClassifier", stored: Stored) -> list:
    from lab.classifiers.inspection import suggest
    from lab.locating.tiles import pixels_needed

    assert saved.record.finder
    size = stored.width, stored.height
    found = suggest(saved, stored.decoded(pixels_needed(saved.record.finder.tile_share)), size)
    return [(np.reshape(finding.box, (2, 2)) / size).tolist() for finding in found[:SUGGESTED]]
