"""Start jobs, and show how they are going."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from lab.cli.replay import command_line
from lab.errors import LabError
from lab.features.weights import ESSENTIAL, local_weights
from lab.items import Item
from lab.jobs.outcomes import revision_of
from lab.jobs.queue import Job, jobs_of, submit
from lab.sharing import Rights
from lab.ui import address
from lab.ui.current import open_item
from lab.ui.layout import close_form
from lab.ui.session import action, friendly, public, text
from lab.ui.widgets import download_name
from lab.workspace import Workspace

NEWS_SECONDS = 120
BADGES = {
    "finished": ":green-badge[Done]",
    "stopped": ":gray-badge[Stopped]",
    "failed": ":red-badge[Failed]",
}


def _awaited() -> set[Path]:
    """The jobs that this tab started. It alone turns to what they make."""
    return st.session_state.setdefault("_awaited", set())


def start_job(
    workspace: Workspace,
    item: Item | None,
    title: str,
    workflow: str,
    uploads: Path | None = None,
    /,
    **arguments: Any,
) -> None:
    """Its card belongs to `item`. Name items by id: the job may start much later."""
    with friendly():
        job = submit(workspace, title, workflow, arguments, uploads, item.id if item else "")
        _awaited().add(job.folder)
        close_form()
        st.rerun()


def _jobs(workspace: Workspace, item: Item | None, workflow: str) -> list[Job]:
    wanted = (item.id if item else "", workflow)
    return [job for job in jobs_of(workspace) if (job.record.item, job.record.workflow) == wanted]


def active_jobs(workspace: Workspace, item: Item, workflow: str) -> list[Job]:
    return [job for job in _jobs(workspace, item, workflow) if job.is_active]


def show_jobs(workspace: Workspace, item: Item | None, workflow: str, revision: str = "") -> None:
    """Those under way, and the latest that ended. The page reruns whenever one ends.

    A download is offered only while the item has the `revision` that it was made from.
    """
    jobs = _jobs(workspace, item, workflow)
    active = [job for job in jobs if job.is_active]
    ended = [job for job in jobs if job not in active]
    for job in (job for job in ended if job.folder in _awaited()):
        _awaited().remove(job.folder)
        if made := workspace.with_id(job.status.result):
            open_item(made, workspace)
            st.rerun()
    with st.container():  # One slot whatever it holds, so that what follows keeps its place.
        if ended:
            _ended(ended, revision, workspace)
        if active:
            watched = {job.folder for job in active} - _awaited()
            st.session_state.setdefault("_watched", set()).update(watched)
            _under_way(active)


@st.fragment(run_every=1)
def _under_way(jobs: list[Job]) -> None:
    for job in jobs:
        status = job.status
        if status.state not in ("queued", "running"):
            st.rerun()
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.progress(status.fraction, f"**{text(job.record.title)}** · {public(status.text)}")
            st.button(
                "Stop", f"stop-{job.folder.name}", on_click=action(job.stop), icon=":material/stop:"
            )
            _command(job)


def _still_stands(job: Job, made: Item, revision: str) -> bool:
    """An add that was edited or undone since is no news, nor is the import of another dataset."""
    if job.record.workflow == "add_photos":
        return job.status.revision == revision
    is_elsewhere = made.kind == "dataset" and address.get("dataset") != made.id
    return not is_elsewhere or job.folder in st.session_state.get("_watched", ())


def _download(job: Job) -> bytes:
    """Checked again at the click, which may come from a tab that has long stood open."""
    workspace = job.record.workspace
    item = workspace.with_id(job.record.item)
    if not item or revision_of(item, workspace) != job.status.revision:
        raise LabError("This download is out of date.")
    return job.archive.read_bytes()


def _ended(jobs: list[Job], revision: str, workspace: Workspace) -> None:
    job, status = jobs[-1], jobs[-1].status
    made = workspace.with_id(status.result) if status.result else None
    if status.result and not (made and _still_stands(job, made, revision)):
        return
    badge, outcome = BADGES[status.state], status.text.removeprefix("Stopped.")
    has_download = status.state == "finished" and job.archive.exists()
    if made and not has_download and job.seconds_since_news > NEWS_SECONDS:
        return  # What it made is in view, and needs the room.
    if status.is_empty:
        badge = ":orange-badge[No change]"
    elif has_download and status.revision != revision:
        badge, has_download = ":gray-badge[Out of date]", False
        outcome = "It was made before the latest change. Make it again."
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"{badge} **{text(job.record.title)}.** {public(outcome)}", width="stretch")
        if has_download:
            st.download_button(
                "Download",
                partial(_download, job),
                download_name(job.record.title, "zip"),
                key=f"get-{job.folder.name}",
                type="primary",
            )
        if made and address.get(made.kind) not in (None, made.id):
            st.button("Open", f"open-{job.folder.name}", on_click=open_item, args=(made, workspace))
        _command(job)
        st.button(
            "Clear", f"clear-{job.folder.name}", on_click=_clear, args=[jobs], type="tertiary"
        )


def _clear(jobs: list[Job]) -> None:
    for job in jobs:
        if job.folder.exists():
            job.dismiss()


def _command(job: Job) -> None:
    with st.popover("Command", icon=":material/terminal:", key=f"command-{job.folder.name}"):
        st.code(command_line(job.record), "bash", wrap_lines=True)


def weights_notice(workspace: Workspace, what: str, name: str = "resnet18") -> bool:
    """Whether the weights are here. If not, say what needs them."""
    if local_weights(name):
        return True
    st.info(
        f"{what} needs pretrained weights, which are not on this machine yet. They download once."
    )
    if not Rights(workspace).is_owner:
        st.caption("The lab's owner can fetch them.")
    elif st.button(
        "Fetch the pretrained weights (135 MB)", key=f"weights-{what}", icon=":material/download:"
    ):
        start_job(workspace, None, "Fetch pretrained weights", "fetch_weights", names=ESSENTIAL)
    show_jobs(workspace, None, "fetch_weights")
    return False
