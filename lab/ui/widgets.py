"""Small widgets that several pages share."""

import base64
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import streamlit as st
from PIL import Image

import lab
from lab.data.dataset import Dataset, open_dataset
from lab.data.decode import encode, shrink
from lab.data.variation_settings import Geometric
from lab.ui.session import friendly, go_first_to, text
from lab.workspace import PUBLISHED, Kind, Workspace

THUMBNAIL = 128


def select_later(kind: str, name: str) -> None:
    """For the next time that `pick` offers it."""
    st.session_state[f"_next_{kind}"] = name


def pick(kind: Kind, names: Sequence[str], label: str = "") -> str:
    """The choice follows the user from page to page, and lives in the address."""
    if st.session_state.get(f"_next_{kind}") in names:
        st.session_state[kind] = st.session_state.pop(f"_next_{kind}")
    return st.selectbox(
        label or kind.title(),
        names,
        key=kind,
        bind="query-params",
        persist_state="session",
        width=420,
    )


def pick_dataset(workspace: Workspace) -> Dataset:
    if not (names := workspace.names("dataset")):
        go_first_to("data", "There is no dataset yet. Import your photos first.")
    dataset = open_dataset(pick("dataset", names), workspace)
    if dataset.record.simulated:
        st.caption("These photos are simulated, not real.")
    return dataset


def mark_if_older(dataset: Dataset | None, revision: str) -> None:
    if dataset and dataset.revision != revision:
        st.warning("This was made before the dataset's latest change.", icon=":material/history:")


def picture(
    image: Image.Image | np.ndarray, caption: str | None = None, width: Any = "stretch"
) -> None:
    """Inline, to save a request, and as JPEG: a noisy PNG takes ten times as long to write."""
    content = base64.b64encode(encode(image, lossless=False)).decode()
    st.image(f"data:image/jpeg;base64,{content}", caption and text(caption), width)


def gallery(images: Sequence[Any], captions: Sequence[str] | None = None) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for image, caption in zip_longest(images, captions or ()):
            small = shrink(image, 4 * THUMBNAIL**2) if isinstance(image, Image.Image) else image
            picture(small, caption, THUMBNAIL)


def page_of(count: int, size: int, key: str) -> slice:
    pages = -(-count // size)
    page = st.pagination(pages, key=f"{key}-{pages}") if pages > 1 else 1
    return slice((page - 1) * size, page * size)


def chart(figure: Any, key: str, **options: Any) -> Any:
    return st.plotly_chart(figure, key=key, config={"displaylogo": False}, **options)


def show_tabs(views: Mapping[str, Callable[..., None]], key: str, *arguments: Any) -> None:
    """Only the tab in view is drawn, by calling it with `arguments`."""
    tabs = st.tabs(list(views), key=key, on_change="rerun", bind="query-params")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab, friendly():
                view(*arguments)


def geometric_choice(key: str) -> Geometric:
    names = list(Geometric.model_fields)
    chosen = st.pills(
        "Geometric operations",
        names,
        default=names,
        selection_mode="multi",
        wrap=True,
        format_func=lambda name: name.replace("_", " "),
        key=key,
        help="Switch off what your defects never do: a paint sag does not run upward.",
    )
    return Geometric(**{name: name in chosen for name in names})


def budget_choice(minutes: float, steps: int, key: str) -> dict[str, Any]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if st.selectbox("Budget in", ["Minutes", "Steps"], key=f"{key}-unit", width=140) == "Steps":
            return {
                "steps": st.number_input(
                    "Steps", 1, 10**7, steps, 100, key=f"{key}-steps", width=160
                )
            }
        return {
            "minutes": st.number_input(
                "Minutes", 0.1, 10_000.0, minutes, 1.0, "%g", key=f"{key}-minutes", width=160
            )
        }


def manage(kind: Kind, name: str, workspace: Workspace) -> None:
    """Publish and delete, for what is the user's own."""
    if not workspace.owns(kind, name):
        return
    with (
        st.popover(
            "Publish or delete" if not workspace.host else "Delete", icon=":material/more_horiz:"
        ),
        friendly(),
    ):
        published = (workspace.path(kind, name) / PUBLISHED).exists()
        label = "Hide from visitors" if published else "Publish to visitors, read-only"
        if not workspace.host and st.button(label, key=f"publish-{kind}"):
            lab.publish(kind, name, published=not published, workspace=workspace)
            st.rerun()
        if st.button(f"Delete {text(name)} for good", key=f"delete-{kind}", type="primary"):
            workspace.delete(kind, name)
            st.rerun()
