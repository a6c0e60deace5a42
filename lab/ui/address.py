"""What is in view lives in the address, so that a link, a reload and Back all bring it back.

The address is read on arriving at a page, and written from then on. Streamlit's own binding
leaves a default out of the address, and puts the first option in place of one that has gone.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st


def arrive(page: str) -> None:
    if st.session_state.get("_page") != page:
        st.session_state.update(_page=page, _view=st.query_params.to_dict())
    elif st.query_params.to_dict() != st.session_state["_view"]:
        st.query_params.from_dict(st.session_state["_view"])


def get(name: str) -> str | None:
    return st.session_state["_view"].get(name)


def put(**values: object) -> None:
    """None removes a name."""
    merged = st.session_state["_view"] | values
    view = {name: str(value) for name, value in merged.items() if value is not None}
    if view != st.session_state["_view"]:
        st.session_state["_view"] = view
        st.query_params.from_dict(view)


def tied(name: str, value: object, changed: Callable[[Any], None] | None = None) -> dict[str, Any]:
    """Arguments that make a widget show `value`, and put its changes into the address."""
    key = f"{st.session_state['_page']}-{name}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value

    def on_change() -> None:
        if st.session_state[key] is None:  # A box that was emptied fills again.
            return
        if changed:
            changed(st.session_state[key])
        else:
            put(**{name: st.session_state[key]})

    return {"key": key, "on_change": on_change}


def number[Number: (int, float)](name: str, low: Number, high: Number, default: Number) -> Number:
    try:
        value = type(default)(get(name) or default)
    except ValueError:
        return default
    return default if math.isnan(value) else min(high, max(low, value))


def choice(label: str, name: str, options: Sequence[str], default: int = 0) -> str | None:
    """A select box. It is empty, and gives None, if the address names something else."""
    put(**{name: get(name) or options[default]})
    value = get(name) if get(name) in options else None
    st.selectbox(label, options, None, width=220, **tied(name, value))
    return value


def view(name: str, options: Sequence[str], default: int = 0) -> dict[str, Any]:
    """As `tied`, for a widget that only chooses what to look at within an item."""
    return tied(name, get(name) if get(name) in options else options[default])
