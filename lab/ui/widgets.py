"""Small widgets that several pages share."""

import base64
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import streamlit as st
from PIL import Image

from lab.data.decode import shrink
from lab.data.encode import encode
from lab.data.originals import Stored
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.ui import address
from lab.ui.session import friendly, public, text
from lab.workspace import folder_names

THUMBNAIL = 128


def data_url(image: Image.Image | np.ndarray) -> str:
    """Inline, to save a request, and as JPEG: a noisy PNG takes ten times as long to write."""
    return f"data:image/jpeg;base64,{base64.b64encode(encode(image, lossless=False)).decode()}"


def picture(
    image: Image.Image | np.ndarray, caption: str | None = None, width: Any = "stretch"
) -> None:
    st.image(data_url(image), caption and text(caption), width)


def view_of(stored: Stored) -> Image.Image:
    """A photo whose file is lost shows as a grey square, so that it can still be excluded."""
    try:
        return stored.view()
    except LabError as error:
        st.warning(public(str(error)))
        return Image.new("RGB", (THUMBNAIL, THUMBNAIL), "grey")


def gallery(
    images: Sequence[Any], captions: Sequence[str] | None = None, width: int = THUMBNAIL
) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for image, caption in zip_longest(images, captions or ()):
            small = shrink(image, 4 * THUMBNAIL**2) if isinstance(image, Image.Image) else image
            picture(small, caption, width)


def download_name(title: str, suffix: str) -> str:
    return f"{folder_names(['-'.join(title.split())])[0]}.{suffix}"


def page_of(count: int, size: int, key: str) -> slice:
    """The page stays when an edit shortens the list, if it still exists."""
    pages, kept = max(1, -(-count // size)), st.session_state.setdefault("_pages", {})
    key = f"{key}-{address.get('dataset')}"
    page = min(kept.get(key, 1), pages)
    if pages > 1:
        page = st.pagination(pages, default=page, key=f"{key}-{pages}")
    kept[key] = page
    return slice((page - 1) * size, page * size)


def chart(figure: Any, key: str, **options: Any) -> Any:
    return st.plotly_chart(figure, key=key, config={"displaylogo": False}, **options)


def show_tabs(views: Mapping[str, Callable[..., None]], key: str, *arguments: Any) -> None:
    """Only the tab in view is drawn, by calling it with `arguments`."""
    tabs = st.tabs(list(views), **address.view(key, list(views)))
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
