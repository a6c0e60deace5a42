"""The one row at the top of every page, and the forms that its buttons fold out."""

import time
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from lab.ui import address

Place = Literal["choices", "actions", "notes"]


def draw_header(title: str) -> None:
    """Other code fills its places later, so that the result below starts high on the screen."""
    with st.container(horizontal=True, vertical_alignment="bottom", key="header"):
        st.title(title, anchor=False, width="content")
        row = {
            "horizontal": True,
            "vertical_alignment": "bottom",
            "gap": "xsmall",
            "width": "content",
        }
        places = {name: st.container(**row) for name in ("choices", "actions")}  # type: ignore[arg-type]
    st.session_state["_places"] = places | {
        "notes": st.container(horizontal=True, gap="xsmall", key="notes")
    }


def scroll_script() -> str:
    """Empty unless a form has just closed. The time makes the browser run it anew."""
    st.session_state["_has_open_form"] = False
    if not st.session_state.pop("_scroll_up", False):
        return ""
    scroll = 'document.querySelector("[data-testid=stMain]").scrollTo(0, 0)'
    return f"<script>/* {time.time()} */ {scroll}</script>"


def header(place: Place) -> DeltaGenerator:
    return st.session_state["_places"][place]


def note(words: str) -> None:
    """A few words under the header."""
    header("notes").caption(words, width="content")


def _scope() -> tuple[str, str | None]:
    return st.session_state["_page"], address.get("dataset")


def _open(title: str | None) -> None:
    st.session_state.setdefault("_forms", {})[_scope()] = title


def close_form() -> None:
    """A long form may have left the page scrolled past its job's progress."""
    st.session_state["_scroll_up"] = st.session_state.pop("_has_open_form", False)
    _open(None)


def form_button(title: str, icon: str, opens_first: bool = False) -> bool:
    """Whether its form is open. One is open at a time."""
    if address.get("form") == title:  # A link from another page asked for it.
        address.put(form=None)
        _open(title)
    is_open = st.session_state.get("_forms", {}).get(_scope(), opens_first and title) == title
    if is_open:
        st.session_state["_has_open_form"] = True
    header("actions").button(
        title,
        f"form-{title}",
        icon=":material/expand_less:" if is_open else f":material/{icon}:",
        on_click=_open,
        args=[None if is_open else title],
    )
    return is_open


def form(title: str, icon: str = "add", opens_first: bool = False) -> DeltaGenerator:
    """A closed form is only hidden, so it keeps what was typed into it."""
    is_open = form_button(title, icon, opens_first)
    return st.container(border=True, key="open-form" if is_open else "closed-form")
