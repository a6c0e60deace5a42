"""What every page starts with: who is looking, at which workspace."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from lab.errors import EXPECTED, WeightsMissingError, explain
from lab.sharing import Quota, Rights, is_owner_secret, visitor_workspace
from lab.ui import address
from lab.ui.layout import draw_header, header, note, scroll_script
from lab.ui.server import VISITOR_COOKIE, owner_cookie
from lab.workspace import DEFAULT, Workspace

PAGE_HTML, PAGE_CSS = (
    Path(__file__).with_name(f"page.{kind}").read_text() for kind in ("html", "css")
)


def text(value: object) -> str:
    """Users' words for any label, caption or message, all of which render Markdown."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", lambda mark: f"\\{mark[0]}", " ".join(str(value).split()))
    # Links and icons are found after escapes are read; an invisible joiner breaks them.
    return re.sub(r"(?i)(\\:|\\@|www)(?=\S)", "\\1\u2060", escaped)


def _is_owner() -> bool:
    if is_owner_secret(st.query_params.get("key"), DEFAULT):  # where a host drops cookies
        st.session_state["_owner"] = True
        del st.query_params["key"]
    accounts = {
        name.strip().casefold() for name in os.environ.get("DEFECT_LAB_OWNERS", "").split(",")
    } - {""}
    verified = st.user.get("is_logged_in") and st.user.get("email_verified") is True
    return bool(
        st.session_state.get("_owner")
        or is_owner_secret(_cookie(owner_cookie()), DEFAULT)
        or (verified and str(st.user.get("email")).casefold() in accounts)
    )


def _cookie(name: str) -> str | None:
    value = st.context.cookies.get(name)
    return value if isinstance(value, str) else None


def current_workspace() -> Workspace:
    if _is_owner():
        return Workspace(root=DEFAULT.home)
    token = _cookie(VISITOR_COOKIE) or st.session_state.setdefault(
        "_visitor", secrets.token_urlsafe(24)
    )
    return visitor_workspace(DEFAULT, token)


def start_page(title: str, purpose: str) -> Workspace:
    st.set_page_config(f"{title} · Defect Lab", layout="wide")
    st.html(f"<style>{PAGE_CSS}</style>{PAGE_HTML}{scroll_script()}", unsafe_allow_javascript=True)
    workspace = current_workspace()
    address.arrive(title)
    draw_header(title)
    if not Rights(workspace).is_owner:
        note(
            ":material/person: You are a **visitor**. "
            "What you add is private, and is deleted after "
            f"{Quota.configured().hours:g} hours away. "
            "If this is your lab, open the link in its terminal."
        )
        if os.environ.get("DEFECT_LAB_OWNERS") and not st.user.get("is_logged_in"):
            header("notes").button("Sign in as the owner", on_click=st.login)
    note(purpose)
    return workspace


def public(message: str) -> str:
    """A message as Markdown; a visitor's holds no path on the server."""
    if not _is_owner():
        message = re.sub(
            r"(?<![\w.])(?:[A-Za-z]:)?[/\\](?:[^\s'\"/\\]+[/\\])+",
            "",
            message.replace(str(DEFAULT.home), "/home"),
        )
    return text(message)


@contextmanager
def friendly() -> Iterator[None]:
    """Show a mistake as one message, and carry on after the block."""
    try:
        yield
    except WeightsMissingError as error:
        st.warning(public(explain(error)))
        next_step("home", "The owner can also fetch them on the Home page")
    except EXPECTED as error:
        st.error(public(explain(error)))


def action(
    function: Callable[..., Any], *args: Any, control: str = "", **options: Any
) -> Callable[[], None]:
    """A widget's callback, with the arguments that it had when the widget was drawn.

    With a `control`, an error waits for `show_error`. Without, it is a toast, since a stale click
    can fail on a widget that is no longer there.
    """

    def run() -> None:
        try:
            function(*args, **options)
        except EXPECTED as error:
            if control:
                st.session_state["_error"] = control, explain(error)
            else:
                st.toast(public(explain(error)), icon=":material/error:", duration="long")

    return run


def show_error(control: str) -> None:
    """Beside the control whose `action` has just failed."""
    if st.session_state.get("_error", [None])[0] == control:
        st.error(public(st.session_state.pop("_error")[1]))


def go_first_to(page: str, reason: str) -> NoReturn:
    st.info(reason)
    st.page_link(f"pages/{page}.py", label=f"Go to {page.title()}", icon=":material/arrow_forward:")
    st.stop()


def next_step(page: str, label: str, **view: str) -> None:
    st.page_link(
        f"pages/{page}.py", label=label, icon=":material/arrow_forward:", query_params=view or None
    )
