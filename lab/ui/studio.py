"""The Generate page's tools."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from PIL import Image

import lab
from lab.data.encode import encode
from lab.data.montage import montage
from lab.data.photos import square
from lab.generators import GENERATORS
from lab.generators.runs import Run
from lab.generators.sampling.screen import Sample
from lab.generators.sampling.steering import SLIDERS
from lab.jobs.queue import OUTPUT
from lab.sharing import Rights
from lab.ui import address
from lab.ui.current import open_item
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.layout import header
from lab.ui.session import friendly, next_step, text
from lab.ui.uploads import reset_source, source_round, staged_file
from lab.ui.widgets import download_name, gallery, picture
from lab.wording import counted
from lab.workflows.quality import Quality
from lab.workflows.run_photos import dataset_of
from lab.workflows.sample import MAX_SIZE, tagged_png
from lab.workflows.share_run import run_file
from lab.workflows.studio import THUMBNAIL, Easel, Studio, as_gif
from lab.workspace import Workspace

SLIDER_KEYS = [f"z{number}" for number in range(1, SLIDERS + 1)]
FINISHED_SIDE = 384
MAX_SEED = 999_999


def class_and_seed(classes: Sequence[str]) -> tuple[int, int]:
    with header("choices"):
        label, seed = _class(classes, "Class", "class", 0), _seed("Seed", "seed", 0)
        st.button(
            "Shuffle",
            "shuffle",
            icon=":material/casino:",
            on_click=lambda: address.put(seed=secrets.randbelow(MAX_SEED)),
        )
    return label, seed


def _class(classes: Sequence[str], title: str, name: str, default: int) -> int:
    if (chosen := address.choice(title, name, classes, default)) is None:
        st.warning(f"There is no class named {text(address.get(name))}. Choose another.")
        st.stop()
    return classes.index(chosen)


def _seed(title: str, name: str, default: int) -> int:
    address.put(**{name: (seed := address.number(name, 0, MAX_SEED, default))})
    return st.number_input(title, 0, MAX_SEED, width=150, **address.tied(name, seed))


def _file_name(studio: Studio, label: int, seed: int, suffix: str) -> str:
    return download_name(f"{studio.run.name} {studio.run.record.classes[label]} {seed}", suffix)


def _reset() -> None:
    address.put(variety=None, **dict.fromkeys(SLIDER_KEYS))


def _steered() -> tuple[list[float], float]:
    """The sliders' values, and the variety."""
    sliders = [address.number(key, -1.0, 1.0, 0.0) for key in SLIDER_KEYS]
    return sliders, address.number("variety", 0.0, 1.0, 1.0)


def _moving_picture(name: str, value: float) -> dict[str, Any]:
    """A slider's arguments. It reruns only what it changes: the others take longer to draw."""

    def moved(new: float) -> None:
        address.put(**{name: new})
        st.rerun(["picture", "save-picture"])

    return address.tied(name, value, moved)


def steering(studio: Studio, label: int, seed: int) -> None:
    easel, (values, variety) = studio.easel(label, seed), _steered()
    view, controls = st.columns([2, 3], gap="large")
    with view:
        _picture(easel, studio.specimens(label))
    with controls, st.container(gap="xxsmall"):
        for key, slider, value in zip(SLIDER_KEYS, easel.sliders, values, strict=True):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                picture(slider.low, width="content")
                st.slider(
                    slider.name,
                    -1.0,
                    1.0,
                    step=0.05,
                    help=slider.note,
                    **_moving_picture(key, value),
                )
                picture(slider.high, width="content")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.slider(
                "Variety",
                0.0,
                1.0,
                step=0.05,
                help="At 0 the colour and the marks' places are those of a typical sample.",
                **_moving_picture("variety", variety),
            )
            st.button("Reset", icon=":material/restart_alt:", on_click=_reset)
            _save_button(studio, easel)


@st.fragment(key="picture")
@friendly()
def _picture(easel: Easel, specimens: int) -> None:
    image, guide = easel.picture(*_steered())
    with st.container(key="samples"):
        picture(image)
    if easel.flaw:
        st.warning(f"This sample is flawed: {easel.flaw}.")
    with st.container(key="sources"):
        _sources(easel, guide, specimens)


@st.fragment(key="save-picture")
def _save_button(studio: Studio, easel: Easel) -> None:
    settings = _steered()

    def content() -> bytes:
        image = easel.picture(*settings)[0]
        made = Sample(image, easel.flaw, easel.collage)
        return tagged_png(made, studio.run, easel.label, easel.seed, len(image))

    name = _file_name(studio, easel.label, easel.seed, "png")
    st.download_button("Save this picture", content, name, on_click="ignore")


def _sources(easel: Easel, guide: np.ndarray, specimens: int) -> None:
    if not easel.parents:
        st.caption("A raw sample. Finishing needs the training photos, which are not here.")
        return
    picture(montage([[square(Image.fromarray(guide), THUMBNAIL), *easel.thumbnails]], 5))
    st.caption(
        "The generator's guide, then the photos that supply the pixels. "
        f"This class rests on {counted(specimens, 'specimen')}."
    )


def finished_samples(studio: Studio, label: int, seed: int) -> None:
    with st.spinner("Choosing real patches"):
        samples = studio.finished(label, seed)
    if specimens := studio.specimens(label):
        st.markdown(
            "The generator decides what goes where, and real patches supply the pixels. This "
            f"class rests on **{counted(specimens, 'specimen')}**. "
            "Under each sample are the photos that it drew on."
        )
    else:
        st.info("These samples are raw. Finishing needs the training photos, which are not here.")
    with st.container(horizontal=True, key="finished"):
        for sample in samples:
            with st.container(width=FINISHED_SIDE):
                picture(
                    sample.image((FINISHED_SIDE,) * 2), sample.flaw and f"Flawed: {sample.flaw}"
                )
                if sample.parents:
                    picture(montage([[square(photo.load(), 96) for photo in sample.parents]], 4))


def morphing(studio: Studio, label: int, seed: int) -> None:
    with st.container(horizontal=True):
        following = (label + 1) % len(studio.run.record.classes)
        other = _class(studio.run.record.classes, "To class", "to_class", following)
        other_seed = _seed("To seed", "to_seed", 1)
    frames = studio.morph((label, seed), (other, other_seed))
    strip, gif = montage([frames[np.linspace(0, len(frames) - 1, 8).astype(int)]]), as_gif(frames)
    picture(strip)
    st.image(gif, width=256)
    with st.container(horizontal=True):
        st.download_button(
            "Save the strip",
            encode(strip),
            _file_name(studio, label, seed, "morph.png"),
            on_click="ignore",
        )
        st.download_button(
            "Save the GIF", gif, _file_name(studio, label, seed, "morph.gif"), on_click="ignore"
        )


def photo_variations(studio: Studio, label: int, seed: int) -> None:
    if not studio.model.has_encoder:
        st.info(
            "This model has no encoder. Train `fast` or one of the autoencoders to start from a "
            "photo."
        )
        return
    photo = st.file_uploader(
        "A photo of the class chosen above", max_upload_size=Rights(studio.workspace).upload_mb
    )
    strength = st.slider("How far from it", 0.0, 1.0, 0.35, width=420)
    if photo:
        images = studio.variations(photo.getvalue(), label, seed, strength)
        gallery(list(images), ["Your photo", "Redrawn", *["Variation"] * (len(images) - 2)])


def surface_swaps(studio: Studio, label: int, seed: int) -> None:
    if not studio.model.style_size:
        st.info("This model does not keep defect and surface apart. A `fast` run does.")
        return
    st.markdown(
        "Along a **row** the defect stays and the surface changes. "
        "Down a **column** it is the reverse."
    )
    picture(montage(list(studio.swapped(label, seed))), width=440)


def quality(run: Run, workspace: Workspace) -> None:
    show_jobs(workspace, run.item, "measure_quality")
    if measured := Quality.cached(run.folder / "quality.json"):
        st.dataframe(pd.DataFrame(measured.classes, dtype=float).T.round(2).rename_axis("Class"))
        st.caption(
            f"Raw samples at step {measured.steps:,}, against held-out photos. "
            "**KID** is the distance to them, and can fall under 0 by chance; real "
            "training photos show how low it can go. "
            "**Coverage** is the share of them with a sample "
            "nearby. **Traced** is the share that line up with a training photo better than other "
            "specimens do; new photos give about 0.05. **Near-copies** match one closely, and "
            "`sample` keeps them only to reach its count."
        )
    elif not dataset_of(run, workspace):
        st.info("Quality is measured against held-out photos, and this run's are not here.")
        next_step("train", "Train a run on your own photos")
    elif not workspace.owns(run.item):
        st.info("Its owner has not measured this run. You can measure one that you train.")
    can_measure = (
        workspace.owns(run.item)
        and dataset_of(run, workspace)
        and weights_notice(workspace, "Measuring quality")
    )
    if can_measure and st.button("Measure quality", f"measure-{run.item.id}"):
        start_job(workspace, run.item, f"Measure {run.name}", "measure_quality", run=run.item.id)
    if len(grids := {int(grid.stem): grid for grid in run.grids()}) > 1:
        step = st.select_slider("Replay the training, by step", list(grids), max(grids), width=520)
        st.image(grids[step].read_bytes())


def downloads(run: Run, seed: int, workspace: Workspace) -> None:
    show_jobs(workspace, run.item, "sample", run.revision)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Images for each class", 1, 100_000, 100, width=160)
        classes = st.multiselect("Classes", run.record.classes, placeholder="All", width=300)
        size = st.number_input(
            "Pixels a side", 16, MAX_SIZE, run.record.settings.size, 64, width=160
        )
        finished = bool(dataset_of(run, workspace)) and st.toggle(
            "Finish with real patches",
            value=True,
            help="Finished images hold pieces of your training photos.",
        )
        ensemble = bool(run.snapshots()) and st.toggle(
            "Best snapshots for each class", help="Chosen on validation photos."
        )
        clicked = st.button("Make the images", f"sample-{run.item.id}", type="primary")
    if clicked:
        start_job(
            workspace,
            run.item,
            f"Sample {run.name}",
            "sample",
            run=run.item.id,
            per_class=count,
            classes=classes,
            size=size,
            raw=not finished,
            seed=seed,
            ensemble=ensemble,
            out=OUTPUT,
        )
    st.subheader("Share the model", anchor=False)
    if GENERATORS[run.record.settings.model].holds_photo_codes:
        st.info(
            "This model could give its training photos back, so it is not shared. `fast` can be."
        )
        return
    show_jobs(workspace, run.item, "export_decoder", run.revision)
    with st.container(horizontal=True):
        st.download_button(
            "Save the run as one file",
            lambda: run_file(run),
            f"{run.name}.safetensors",
            on_click="ignore",
        )
        if st.button("Export as ONNX", f"export-{run.item.id}"):
            start_job(
                workspace,
                run.item,
                f"Export {run.name}",
                "export_decoder",
                run=run.item.id,
                out=f"{OUTPUT}/generator.onnx",
            )


def import_run_form(workspace: Workspace) -> None:
    with st.expander("Open a run from another lab"), friendly():
        file = st.file_uploader(
            "An exported run",
            "safetensors",
            key=f"run-file-{source_round('run')}",
            max_upload_size=Rights(workspace).upload_mb,
        )
        if file and st.button("Add this run"):
            name = workspace.unused_name("run", Path(file.name).stem)
            run = lab.import_run(staged_file(file, workspace), name, workspace=workspace)
            reset_source("run")
            open_item(run.item, workspace)
            st.rerun()
