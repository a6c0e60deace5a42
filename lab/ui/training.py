"""The Train page: the form that starts a run, and the live view of one."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from lab.charts.curves import curves
from lab.data.dataset import Dataset
from lab.data.montage import cell, montage
from lab.data.originals import load_stored
from lab.data.photos import square
from lab.device import available_devices, unused_gpu_note
from lab.generators import GENERATORS
from lab.generators.base import Generator
from lab.generators.runs import Run, open_run
from lab.generators.settings import LOSS_SYMBOLS, GeneratorSettings
from lab.generators.training import GRID_CLASSES
from lab.sharing import Rights
from lab.training.budget import Budget
from lab.ui import address
from lab.ui.current import results_in
from lab.ui.jobs import start_job, weights_notice
from lab.ui.layout import header
from lab.ui.session import friendly, text
from lab.ui.widgets import budget_choice, chart, picture
from lab.wording import counted
from lab.workflows.run_photos import dataset_of
from lab.workspace import Workspace

GENERATED_SHOWN = 2  # of each class, beside one real photo


def training_form(dataset: Dataset, workspace: Workspace) -> None:
    models = sorted(GENERATORS.names(), key=lambda name: name != GeneratorSettings().model)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Model", models, width=220)
        size = st.selectbox("Size in pixels", [32, 64, 96, 128, 192, 256], 3, width=140)
        device = st.selectbox("Device", available_devices(), width=120)
        suggested = workspace.unused_name("run", f"{dataset.name}-{model}")
        typed = st.text_input("Name", key="run-name", placeholder=suggested, width=280)
        name, options = typed.strip() or suggested, budget_choice(5.0, 2000, "train")
    st.caption(GENERATORS[model].summary)
    if Rights(workspace).is_owner and (note := unused_gpu_note()):
        st.info(note)
    options |= _advanced(GENERATORS[model], workspace)
    if GENERATORS[model].needs_weights:
        weights_notice(workspace, f"Training `{model}`")
    if st.button(
        "Start training", f"train-{dataset.id}", type="primary", icon=":material/play_arrow:"
    ):
        workspace.vacant("run", name)
        st.session_state["_new_run"] = name
        start_job(
            workspace,
            dataset.item,
            f"Train {name}",
            "train",
            dataset=dataset.id,
            run=name,
            model=model,
            size=size,
            device=device,
            **options,
        )


def _advanced(model: type[Generator], workspace: Workspace) -> dict[str, Any]:
    with st.expander("Advanced"), st.container(horizontal=True, vertical_alignment="bottom"):
        options: dict[str, Any] = {"seed": st.number_input("Seed", 0, 2**31 - 1, width=140)}
        if Rights(workspace).is_owner:  # Large networks would take the host's memory.
            options["width"] = st.number_input(
                "Width", 8, 128, None, 8, placeholder="Preset", width=140
            )
            options["batch_size"] = st.number_input(
                "Batch", 2, 1024, None, placeholder="Preset", width=140
            )
            if model.has_paper_preset and st.toggle(
                "The paper's exact sizes", help="Meant for a GPU."
            ):
                options["preset"] = "paper"
        for key in model.loss_weights:
            title, default = (
                f"{LOSS_SYMBOLS[key]}: {key.replace('_', ' ')}",
                getattr(GeneratorSettings(), key),
            )
            options[key] = st.number_input(title, 0.0, value=default, width=190)
        options["mirror"] = st.toggle("Learn from mirror images", True)
    return options


@st.cache_data(max_entries=16, show_spinner=False)
def _real_photos(_dataset: Dataset, identity: str, size: int) -> dict[str, np.ndarray]:
    """One of each class."""
    photos = _dataset.sample(1)
    return {photos.classes[p.label]: square(p.load(), size) for p in photos.photos}


def wait_for_new_run(starting: list[str], workspace: Workspace) -> None:
    """Turn to a run that this tab started, or to the first, as soon as its folder appears."""
    name = st.session_state.get("_new_run") if address.get("run") else next(iter(starting), None)
    if name not in starting:
        return
    if not workspace.get("run", name):
        st.fragment(_rerun_once_there, run_every=1)(name, workspace)
        st.stop()
    st.session_state.pop("_new_run", None)
    address.put(run=workspace.find("run", name).id)


def _rerun_once_there(name: str, workspace: Workspace) -> None:
    if workspace.get("run", name):
        st.rerun()


def show_run(name: str, workspace: Workspace, live: bool) -> None:
    st.fragment(_run_view, run_every=2 if live else None)(name, workspace)


def _run_view(name: str, workspace: Workspace) -> None:
    with friendly():
        run = open_run(name, workspace)
        if not (history := run.history()):
            st.info(
                "Its first samples will show here in a moment."
                if run.seen
                else "This run came without its training history. Generate can still sample it."
            )
            return
        _progress(run, history)
        _samples(run, dataset_of(run, workspace))
        chart(curves({"": history}, columns=4), "losses")


def _progress(run: Run, history: list[dict[str, float]]) -> None:
    now, is_running = history[-1], run.status == "running"
    speed = pd.DataFrame(history[-10:]).speed.median()
    left = now["seconds"] * (1 - now["spent"]) / max(now["spent"], 1e-6)
    minutes, seconds = divmod(round(left if is_running else now["seconds"]), 60)
    with st.container(horizontal=True, gap="medium"):
        st.metric("Status", run.status.title(), width="content")
        st.metric("Step", f"{now['step']:,}", width="content")
        st.metric("Images a second", f"{speed:,.0f}", width="content")
        st.metric(
            "Time left" if is_running else "Time spent", f"{minutes}:{seconds:02}", width="content"
        )


def _samples(run: Run, dataset: Dataset | None) -> None:
    """A card for each class, cut from the latest grid. The seeds stay, so the pictures evolve."""
    if not (grids := run.grids()):
        return
    grid, size = np.asarray(load_stored(grids[-1])), run.record.settings.size
    real = _real_photos(dataset, f"{dataset.id}{dataset.revision}", size) if dataset else {}
    kind = "Simulated photo" if run.record.simulated else "Real photo"
    with st.grid(min_column_width=340):
        for row, name in enumerate(run.record.classes[:GRID_CLASSES]):
            with st.container(gap=None):
                with st.container(horizontal=True, horizontal_alignment="distribute"):
                    st.markdown(f"**{text(name)}**, generated", width="content")
                    st.markdown(kind if name in real else "", width="content")
                cells = [cell(grid, size, row, column) for column in range(GENERATED_SHOWN + 1)]
                picture(montage([[*cells[:-1], real.get(name, cells[-1])]]))


def resume_form(run: Run, dataset: Dataset, workspace: Workspace) -> None:
    budget = run.record.budget
    with header("actions").popover(
        "Train for longer" if run.record.finished else "Resume", icon=":material/resume:"
    ):
        st.caption("The total, counting what is already spent.")
        more = 2 if run.record.finished else 1
        if budget.steps:
            total: dict[str, Any] = {
                "steps": st.number_input("Steps", 1, value=more * budget.steps, step=100)
            }
        else:
            total = {
                "minutes": st.number_input(
                    "Minutes", 0.1, value=max(0.1, more * (budget.minutes or 0)), step=1.0
                )
            }
        if Budget(**total).spent(run.record.steps, run.record.seconds) >= 1:
            had = f"{counted(run.record.steps, 'step')} in {run.record.seconds:.0f} s"
            st.warning(f"It has had {had} already. Choose a larger total.")
        elif st.button("Go on", f"resume-{run.item.id}", type="primary"):
            start_job(
                workspace,
                run.item,
                f"Resume {run.name}",
                "train",
                dataset=dataset.id,
                run=run.item.id,
                resume=True,
                **total,
            )


def runs_table(workspace: Workspace) -> None:
    rows = []
    for item in results_in(address.get("dataset") or "", "run", workspace):
        with friendly():
            run = Run(item.folder)
            settings = run.record.settings
            rows.append(
                (
                    run.name,
                    run.status,
                    run.record.dataset,
                    settings.model,
                    settings.size,
                    run.record.steps,
                    run.record.device,
                )
            )
    st.dataframe(
        pd.DataFrame(
            rows, columns=["Run", "Status", "Dataset", "Model", "Size", "Steps", "Device"]
        ),
        hide_index=True,
    )
