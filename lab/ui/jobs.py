"""Start jobs, and show how they are going."""

from pathlib import Path
from typing import Any

import streamlit as st

from lab.features.weights import ESSENTIAL, local_weights
from lab.jobs.commands import command_line
from lab.jobs.queue import Job, jobs_of, submit
from lab.ui.session import friendly, public, text
from lab.ui.widgets import select_later
from lab.workspace import Workspace

MAKES = {
    **dict.fromkeys(("import_dataset", "fetch_xsdd"), "dataset"),
    **dict.fromkeys(("fit", "save_cell"), "classifier"),
    "compare": "comparison",
}


def start_job(
    workspace: Workspace,
    title: str,
    workflow: str,
    uploads: Path | None = None,
    /,
    **arguments: Any,
) -> None:
    with friendly():
        submit(workspace, title, workflow, arguments, uploads)
        st.rerun()


def active_jobs(workspace: Workspace, *workflows: str) -> list[Job]:
    return [job for job in jobs_of(workspace) if job.record.workflow in workflows and job.is_active]


def show_jobs(workspace: Workspace, *workflows: str) -> None:
    """Those under way, and the latest that ended. The page reruns whenever one ends."""
    jobs = [job for job in jobs_of(workspace) if job.record.workflow in workflows]
    active = [job for job in jobs if job.is_active]
    with st.container():  # One slot whatever it holds, so that what follows keeps its place.
        for job in [job for job in jobs if job not in active][-1:]:
            _ended(job)
        if active:
            _under_way(active)


@st.fragment(run_every=1)
def _under_way(jobs: list[Job]) -> None:
    for job in jobs:
        status = job.status
        if status.state not in ("queued", "running"):
            if status.result and job.record.workflow in MAKES:
                select_later(MAKES[job.record.workflow], status.result)
            st.rerun()
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.progress(status.fraction, f"**{text(job.record.title)}** · {public(status.text)}")
            st.button(
                "Stop", key=f"stop-{job.folder.name}", on_click=job.stop, icon=":material/stop:"
            )
            _command(job)


def _ended(job: Job) -> None:
    status = job.status
    badge = {"finished": ":green-badge[Done]", "stopped": ":gray-badge[Stopped]"}.get(
        status.state, ":red-badge[Failed]"
    )
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"{badge} **{text(job.record.title)}** {public(status.text.removeprefix('Stopped.'))}",
            width="stretch",
        )
        if status.state == "finished" and job.archive.exists():
            name = f"{job.record.workflow}.zip"
            st.download_button(
                "Download",
                job.archive.read_bytes,
                name,
                key=f"get-{job.folder.name}",
                type="primary",
                on_click="ignore",
            )
        _command(job)
        st.button(
            "Clear", key=f"clear-{job.folder.name}", on_click=_clear, args=[job], type="tertiary"
        )


def _clear(job: Job) -> None:
    for older in jobs_of(job.record.workspace):
        if older.record.workflow == job.record.workflow and not older.is_active:
            older.dismiss()


def _command(job: Job) -> None:
    with st.popover("Command", icon=":material/terminal:", key=f"command-{job.folder.name}"):
        st.code(command_line(job.record), "bash", wrap_lines=True)


def offer_weights(workspace: Workspace, key: str) -> None:
    if workspace.host:
        st.caption("The lab's owner can fetch them.")
    elif st.button(
        "Fetch the pretrained weights (135 MB)", key=f"weights-{key}", icon=":material/download:"
    ):
        start_job(workspace, "Fetch pretrained weights", "fetch_weights", names=ESSENTIAL)


def weights_notice(workspace: Workspace, what: str, name: str = "resnet18") -> bool:
    """Whether the weights are here. If not, say what needs them."""
    if local_weights(name):
        return True
    st.info(
        f"{what} needs pretrained weights, which are not on this machine yet. They download once."
    )
    offer_weights(workspace, what)
    show_jobs(workspace, "fetch_weights")
    return False
