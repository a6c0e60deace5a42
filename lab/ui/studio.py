"""The Generate page's tools."""

import secrets
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

import lab
from lab.data.decode import encode
from lab.data.montage import montage, wrapped
from lab.generators.runs import Run
from lab.generators.sampler import DIRECTIONS
from lab.jobs.queue import OUTPUT
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.session import friendly
from lab.ui.uploads import stage, upload_limit
from lab.ui.widgets import gallery, picture, select_later
from lab.workflows.sample import Quality, dataset_of, tagged_png
from lab.workflows.share_run import check_shareable, run_file
from lab.workflows.studio import SLIDER_REACH, Studio, as_gif
from lab.workspace import Workspace

SLIDERS = [f"z{number}" for number in range(1, DIRECTIONS + 1)]
MAX_SEED = 999_999


def class_and_seed(run: Run) -> tuple[int, int]:
    def shuffle() -> None:
        st.session_state["seed"] = secrets.randbelow(MAX_SEED)

    name = st.selectbox("Class", run.record.classes, key="class", bind="query-params", width=300)
    seed = st.number_input("Seed", 0, MAX_SEED, key="seed", bind="query-params", width=150)
    st.button("Shuffle", icon=":material/casino:", on_click=shuffle)
    return run.record.classes.index(name), seed


def _reset() -> None:
    st.session_state.update(dict.fromkeys(SLIDERS, 0.0), variety=1.0)


def _slider(key: str, ends: np.ndarray) -> float:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        picture(ends[0], width="content")
        span = (-SLIDER_REACH, SLIDER_REACH, 0.0, 0.1)
        value = st.slider(f"Direction {key[1:]}", *span, "%.1f", key=key, bind="query-params")
        picture(ends[1], width="content")
    return value


@st.fragment
def steering(studio: Studio, label: int, seed: int) -> None:
    """A fragment: moving a slider reruns only this."""
    view, controls = st.columns([3, 2], gap="medium")
    with controls:
        sliders = list(map(_slider, SLIDERS, studio.slider_ends(label)))
        variety = st.slider(
            "Variety",
            0.0,
            1.5,
            1.0,
            0.05,
            key="variety",
            bind="query-params",
            help="0 is the class's average; 1 is as trained.",
        )
        st.button("Reset", icon=":material/restart_alt:", on_click=_reset)
    with view, friendly():
        images = studio.grid(label, seed, sliders, variety)
        with st.container(key="samples"):
            picture(wrapped(images, 4))
        if nearest := studio.nearest_photos(images, label):
            st.caption(
                "The training photo nearest to each, flips included. "
                f"Likeness is at most {nearest[1].max():.2f}; a copy would be over 0.9."
            )
            picture(wrapped(nearest[0], 4))
        st.download_button(
            "Save the first sample",
            lambda: tagged_png(images[0], studio.run, label, seed),
            "sample.png",
            on_click="ignore",
        )


def morphing(studio: Studio, label: int, seed: int) -> None:
    classes = studio.run.record.classes
    with st.container(horizontal=True):
        other = classes.index(
            st.selectbox("To class", classes, (label + 1) % len(classes), width=300)
        )
        other_seed = st.number_input("To seed", 0, MAX_SEED, 1, width=150)
    frames = studio.morph((label, seed), (other, other_seed))
    strip, gif = montage([frames[np.linspace(0, len(frames) - 1, 8).astype(int)]]), as_gif(frames)
    picture(strip)
    st.image(gif, width=256)
    with st.container(horizontal=True):
        st.download_button("Save the strip", encode(strip), "morph.png", on_click="ignore")
        st.download_button("Save the GIF", gif, "morph.gif", on_click="ignore")


def photo_variations(studio: Studio, label: int, seed: int) -> None:
    if not studio.model.has_encoder:
        st.info(
            "This model has no encoder. Train `fast` or one of the autoencoders to start from a "
            "photo."
        )
        return
    photo = st.file_uploader(
        "A photo of the class chosen above", max_upload_size=upload_limit(studio.workspace)
    )
    strength = st.slider("How far from it", 0.0, 1.0, 0.35, width=420)
    if photo:
        images = studio.variations(photo.getvalue(), label, seed, strength)
        gallery(list(images), ["Your photo", "Redrawn", *["Variation"] * (len(images) - 2)])


def surface_swaps(studio: Studio, label: int, seed: int) -> None:
    st.markdown(
        "Along a **row** the defect stays and the surface changes. "
        "Down a **column** it is the reverse."
    )
    picture(montage(list(studio.swapped(label, seed))), width=640)


def quality(run: Run, workspace: Workspace) -> None:
    show_jobs(workspace, "measure_quality")
    if measured := Quality.cached(run.folder / "quality.json"):
        st.dataframe(pd.DataFrame(measured.classes, dtype=float).T.round(2).rename_axis("Class"))
        st.caption(
            f"At step {measured.steps:,}, against held-out photos. "
            "**KID** is the distance to them; real "
            "training photos show how low it can go. "
            "**Coverage** is the share of them with a sample "
            "nearby. **Copy rate** is about 0.05 for new photos."
        )
    can_measure = (
        workspace.owns("run", run.name)
        and dataset_of(run, workspace)
        and weights_notice(workspace, "Measuring quality")
    )
    if can_measure and st.button("Measure quality"):
        start_job(workspace, f"Measure {run.name}", "measure_quality", run=run.name)
    if len(grids := {int(grid.stem): grid for grid in run.grids()}) > 1:
        step = st.select_slider("Replay the training, by step", list(grids), max(grids), width=520)
        st.image(grids[step].read_bytes())


def downloads(run: Run, seed: int, workspace: Workspace) -> None:
    show_jobs(workspace, "sample", "export_decoder")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Images a class", 1, 100_000, 100, width=160)
        ensemble = bool(run.snapshots()) and st.toggle(
            "Best snapshots for each class", help="Chosen on validation photos."
        )
        clicked = st.button("Make the images", type="primary")
    if clicked:
        start_job(
            workspace,
            f"Sample {run.name}",
            "sample",
            run=run.name,
            per_class=count,
            seed=seed,
            ensemble=ensemble,
            out=OUTPUT,
        )
    st.subheader("Share the model", anchor=False)
    check_shareable(run)
    with st.container(horizontal=True):
        st.download_button(
            "Save the run as one file",
            lambda: run_file(run),
            f"{run.name}.safetensors",
            on_click="ignore",
        )
        if st.button("Export as ONNX"):
            start_job(
                workspace,
                f"Export {run.name}",
                "export_decoder",
                run=run.name,
                out=f"{OUTPUT}/generator.onnx",
            )


def import_run_form(workspace: Workspace) -> None:
    with st.expander("Open a run from another lab"), friendly():
        file = st.file_uploader(
            "An exported run", "safetensors", max_upload_size=upload_limit(workspace)
        )
        if file and st.button("Add this run"):
            name = workspace.unused_name("run", Path(file.name).stem)
            lab.import_run(stage([file], workspace).path, name, workspace=workspace)
            select_later("run", name)
            st.rerun()
