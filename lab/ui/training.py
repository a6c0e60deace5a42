"""The Train page: the form that starts a run, and the live view of one."""

from typing import Any

import pandas as pd
import streamlit as st

from lab.charts.curves import curves
from lab.data.dataset import Dataset
from lab.data.montage import montage
from lab.device import available_devices, unused_gpu_note
from lab.generators import GENERATORS
from lab.generators.runs import Run, open_run
from lab.generators.training import GRID_CLASSES, GRID_COLUMNS
from lab.sharing import Rights
from lab.ui import address
from lab.ui.current import results_in
from lab.ui.jobs import start_job, weights_notice
from lab.ui.session import friendly, text
from lab.ui.widgets import budget_choice, chart, picture
from lab.workflows.run_photos import dataset_of
from lab.workspace import Workspace

LOSS_WEIGHTS = {
    "reconstruction_weight": ("β", 1.0),
    "adversarial_weight": ("ψ", 1.0),
    "penalty_weight": ("γ", 10.0),
    "class_weight": ("λ", 1.0),
}


def training_form(dataset: Dataset, workspace: Workspace) -> None:
    models = sorted(GENERATORS.names(), key=lambda name: name != "fast")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        model = st.selectbox("Model", models, width=220)
        size = st.selectbox("Size in pixels", [32, 64, 96, 128, 192, 256], 3, width=140)
        device = st.selectbox("Device", available_devices(), width=120)
        name = st.text_input(
            "Name", workspace.unused_name("run", f"{dataset.name}-{model}"), width=280
        ).strip()
    st.caption(GENERATORS[model].summary)
    if Rights(workspace).is_owner and (note := unused_gpu_note()):
        st.info(note)
    options = budget_choice(5.0, 2000, "train") | _advanced(model, workspace)
    if model == "fast":
        weights_notice(workspace, "Training `fast`")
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


def _advanced(model: str, workspace: Workspace) -> dict[str, Any]:
    with st.expander("Advanced"), st.container(horizontal=True, vertical_alignment="bottom"):
        options: dict[str, Any] = {"seed": st.number_input("Seed", 0, 2**31 - 1, width=140)}
        if Rights(workspace).is_owner:  # Large networks would take the host's memory.
            options["width"] = st.number_input(
                "Width", 8, 128, None, 8, placeholder="Preset", width=140
            )
            options["batch_size"] = st.number_input(
                "Batch", 2, 1024, None, placeholder="Preset", width=140
            )
            if model != "fast" and st.toggle("The paper's exact sizes", help="Meant for a GPU."):
                options["preset"] = "paper"
        if "acwgan" in model or model == "dccvae":
            for key, (symbol, default) in LOSS_WEIGHTS.items():
                options[key] = st.number_input(
                    f"{symbol}: {key.replace('_', ' ')}", 0.0, value=default, width=190
                )
        options["mirror"] = st.toggle("Learn from mirror images", True)
    return options


@st.cache_data(max_entries=16, show_spinner=False)
def _real_grid(_dataset: Dataset, identity: str, classes: tuple[str, ...], size: int) -> Any:
    photos = _dataset.sample(GRID_COLUMNS)
    rows: list[Any] = [
        photos.of_class(photos.classes.index(name)).pixels(size) if name in photos.classes else []
        for name in classes
    ]
    return montage(rows, GRID_COLUMNS) if any(map(len, rows)) else None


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
            st.caption("No training steps are recorded here yet.")
            return
        now, running = history[-1], run.status == "running"
        speed = pd.DataFrame(history[-10:]).speed.median()
        left = now["seconds"] * (1 - now["spent"]) / max(now["spent"], 1e-6)
        with st.container(horizontal=True):
            st.metric("Status", run.status.title())
            st.metric("Step", f"{now['step']:,}")
            st.metric("Images a second", f"{speed:,.0f}")
            st.metric(
                "Time left" if running else "Time spent",
                "{:.0f}:{:02.0f}".format(*divmod(round(left if running else now["seconds"]), 60)),
            )
        fake, real, losses = st.columns([2, 2, 3])
        classes, dataset = run.record.classes[:GRID_CLASSES], dataset_of(run, workspace)
        if grids := run.grids():
            fake.caption("Generated, from the same seeds each time")
            fake.image(grids[-1].read_bytes(), width="stretch")
        with real:
            if (
                dataset
                and (
                    grid := _real_grid(
                        dataset,
                        f"{dataset.id}{dataset.revision}",
                        classes,
                        run.record.settings.size,
                    )
                )
                is not None
            ):
                st.caption(
                    "Simulated training photos"
                    if dataset.record.simulated
                    else "Real training photos"
                )
                picture(grid)
        with losses:
            chart(curves({"": history}), "losses")
            st.caption(text(f"Rows, from the top: {', '.join(classes)}."))


def resume_form(run: Run, dataset: Dataset, workspace: Workspace) -> None:
    budget = run.record.budget
    with st.popover(
        "Train for longer" if run.record.finished else "Resume", icon=":material/resume:"
    ):
        st.caption("The total, counting what is already spent.")
        more = 1 + run.record.finished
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
        if st.button("Go on", f"resume-{run.item.id}", type="primary"):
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
