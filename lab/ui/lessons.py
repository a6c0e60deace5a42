"""Short lessons, each computed on the chosen dataset."""

import numpy as np
import streamlit as st

from lab.augmenters.smote import Smote
from lab.data.dataset import Dataset
from lab.data.montage import montage
from lab.data.photos import pixels_of
from lab.data.variation_settings import Geometric
from lab.finishing.copying import COPY_FROM
from lab.sharing import check_disk
from lab.ui.current import open_item
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.session import next_step, text
from lab.ui.widgets import picture
from lab.wording import counted
from lab.workflows.compare_plan import fitting_runs
from lab.workflows.editing import make_long_tailed
from lab.workflows.lessons import scores_at_random, scores_by_specimen
from lab.workflows.studio import Studio
from lab.workspace import Workspace


def accuracy_hides(dataset: Dataset, workspace: Workspace) -> None:
    st.markdown(
        "Accuracy counts photos, so common classes decide it. Macro-F1 gives each class one vote."
    )
    counts = dataset.counts.sum(axis=1)
    scores = st.container(horizontal=True)
    scores.metric(
        "Accuracy of always naming the largest class", f"{counts.max() / counts.sum():.0%}"
    )
    if weights_notice(workspace, "The rest of this lesson"):
        with st.spinner("Testing a simple classifier"):
            by_class, overall = scores_by_specimen(dataset)
        scores.metric("Accuracy of a simple classifier", f"{overall['accuracy']:.0%}")
        scores.metric("Its macro-F1", f"{overall['macro_f1']:.0%}")
        found = st.column_config.ProgressColumn(
            "Share found", min_value=0, max_value=1, format="percent"
        )
        st.dataframe(
            by_class[["photos", "recall"]].sort_values("photos").rename_axis("Class"),
            column_config={"recall": found, "photos": "Photos"},
        )


def random_split_flatters(dataset: Dataset, workspace: Workspace) -> None:
    st.markdown(
        "Split at random, one shot of a specimen trains the classifier and the next one tests it."
    )
    repeated = dataset.table.duplicated("group", keep=False).mean()
    scores = st.container(horizontal=True)
    scores.metric("Photos that have a sibling", f"{repeated:.0%}")
    if weights_notice(workspace, "The rest of this lesson"):
        with st.spinner("Testing under both splits"):
            flattered, honest = (
                scores_at_random(dataset)["macro_f1"],
                scores_by_specimen(dataset)[1]["macro_f1"],
            )
        scores.metric("Macro-F1, split at random", f"{flattered:.2f}")
        scores.metric("Macro-F1, split by specimen", f"{honest:.2f}")
        if flattered - honest < 0.02:
            st.caption("Here it flatters little. Try a dataset with several shots of each part.")


def ghosts_and_blur(dataset: Dataset, workspace: Workspace) -> None:
    photos = dataset.sample(30)
    label = photos.classes.index(name := st.selectbox("Class", photos.classes, width=420))
    blends = photos.holding(Smote(photos, Geometric()).make(label, 6, np.random.default_rng(0)))
    st.markdown("Training photos:")
    picture(montage([photos.of_class(label).at_most(6).pixels(128)], 6), width=900)
    st.markdown(
        "**SMOTE** averages two photos. "
        "Their defects lie in different places, so both show faintly: ghosts."
    )
    picture(montage([blends.pixels(128)]), width=900)
    st.markdown(
        "A **VAE** is scored pixel by pixel. "
        "Unsure where a fine mark goes, it does best by painting the average: blur."
    )
    show_jobs(workspace, dataset.item, "train")
    runs = [
        run
        for run in fitting_runs(dataset, workspace)
        if run.record.settings.model in ("vae", "cvae", "dccvae")
    ]
    if runs:
        picture(
            montage([Studio(runs[0], workspace).grid(runs[0].record.classes.index(name), 0)[:6]]),
            width=900,
        )
    elif st.button("Train a VAE for 20 seconds", f"vae-{dataset.id}"):
        run = workspace.unused_name("run", f"{dataset.name}-vae")
        start_job(
            workspace,
            dataset.item,
            f"Train {run}",
            "train",
            dataset=dataset.id,
            run=run,
            model="vae",
            size=64,
            minutes=0.33,
        )


def does_it_copy(dataset: Dataset, workspace: Workspace) -> None:
    if not (runs := {run.name: run for run in fitting_runs(dataset, workspace)}):
        next_step("train", "Train a generator on this dataset first")
        return
    with st.container(horizontal=True):
        run = runs[st.selectbox("Run", list(runs), width=300)]
        label = run.record.classes.index(st.selectbox("Class", dataset.training_classes, width=300))
    studio = Studio(run, workspace)
    images = studio.grid(label, 0)
    if not (found := studio.copying(images, label)):
        return
    st.markdown(
        "Above, the decoder's raw samples. Below, the training photo most like each, in any flip, "
        "shift, zoom or colour. Try a common class, then the rarest."
    )
    picture(montage([images, pixels_of(found.nearest, images.shape[1])]))
    st.markdown(
        f"**{found.is_traced.sum()} of {len(images)}** are traced from a photo: they line up with "
        f"it better than other real photos do ({found.by_chance:.2f}). Of these, "
        f"{found.is_near_copy.sum()} match it closely enough to be dropped as near-copies "
        f"({COPY_FROM}). The class rests on **{counted(studio.specimens(label), 'specimen')}**."
    )
    st.caption(f"Likeness: {', '.join(f'{value:.2f}' for value in found.likeness)}.")


def long_tail(dataset: Dataset, workspace: Workspace) -> None:
    st.markdown(
        "Make a copy whose classes fall from the largest to a handful, then take the lessons "
        "again on it."
    )
    rarest = st.slider("Training photos in the rarest class", 1, 50, 3, width=420)
    name = workspace.unused_name("dataset", f"{dataset.name}-tail")
    if st.button(f"Make {text(name)}", f"tail-{dataset.id}-{name}", type="primary"):
        if workspace.host:
            check_disk([workspace.home, dataset.folder / "photos"])
        made = make_long_tailed(dataset.id, name, rarest=rarest, workspace=workspace)
        open_item(made.item, workspace)
        st.rerun()
