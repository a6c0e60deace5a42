"""Short lessons, each computed on the chosen dataset."""

import pandas as pd
import streamlit as st
from PIL import Image

from lab.charts.counts import class_counts
from lab.charts.curves import curves
from lab.data.dataset import Dataset
from lab.data.montage import montage
from lab.data.photos import pixels_of, square
from lab.finishing.copying import COPY_FROM
from lab.generators import GENERATORS
from lab.sharing import Rights
from lab.ui.current import open_item
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.session import next_step, text
from lab.ui.widgets import chart, picture
from lab.wording import counted
from lab.workflows import two_phases as shipped
from lab.workflows.compare_plan import fitting_runs
from lab.workflows.editing import long_tail_counts, make_long_tailed
from lab.workflows.lessons import (
    clearest_ghosts,
    scores_after_training,
    scores_at_random,
    scores_by_specimen,
)
from lab.workflows.studio import Studio
from lab.workspace import Workspace

PHASE_TEXTS = {
    "photos": "**Photos** like those that it learned from.",
    "vae": "**Phase one, a VAE**, learns to redraw photos. It gets colours and rough shapes.",
    "gan": "**Phase two, a GAN**, starts from there. A critic makes it add detail.",
}
CURVE_TEXTS = {
    "vae": "Phase one lowers the error of its redrawings, `mse`.",
    "gan": "Phase two shrinks the `distance` that the critic sees between real and generated.",
}


def _revealed(question: str, dataset: Dataset, lesson: str) -> bool:
    """The class guesses first."""
    st.subheader(question, anchor=False)
    return st.toggle("Show the answer", key=f"reveal-{lesson}-{dataset.id}")


def accuracy_hides(dataset: Dataset, workspace: Workspace) -> None:
    counts = dataset.counts.sum(axis=1)
    question = f"A lazy classifier always answers “{text(counts.idxmax())}”. How often is it right?"
    if not _revealed(question, dataset, "accuracy"):
        chart(class_counts(counts.to_frame("photos")), "lesson-counts")
        return
    scores = st.container(horizontal=True)
    scores.metric("Accuracy of the lazy classifier", f"{counts.max() / counts.sum():.0%}")
    st.markdown(
        "Accuracy counts photos, so common classes decide it. Macro-F1 gives each class one vote."
    )
    if weights_notice(workspace, "The rest of this lesson"):
        with st.spinner("Testing a simple classifier"):
            by_class, overall = scores_after_training(dataset)
        scores.metric("Accuracy of a simple classifier", f"{overall['accuracy']:.0%}")
        scores.metric("Its macro-F1", f"{overall['macro_f1']:.2f}")
        table = pd.DataFrame(
            {
                "Training photos": dataset.counts.train,
                "Tested photos": by_class.photos,
                "Share found": by_class.recall,
            }
        )
        found = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
        st.dataframe(
            table.sort_values("Training photos").rename_axis("Class"),
            column_config={"Share found": found},
            placeholder="",
        )


def random_split_flatters(dataset: Dataset, workspace: Workspace) -> None:
    repeated = dataset.table.duplicated("group", keep=False).mean()
    question = (
        f"{repeated:.0%} of these photos show a specimen that another photo shows too. "
        "What does that do to a test on photos chosen at random?"
    )
    if not _revealed(question, dataset, "split"):
        return
    scores = st.container(horizontal=True)
    st.markdown(
        "Split at random, one shot of a specimen trains the classifier and the next one tests it."
    )
    if weights_notice(workspace, "The rest of this lesson"):
        with st.spinner("Testing under both splits"):
            flattered = scores_at_random(dataset)["macro_f1"]
            honest = scores_by_specimen(dataset)[1]["macro_f1"]
        scores.metric("Macro-F1, split at random", f"{flattered:.2f}")
        scores.metric("Macro-F1, split by specimen", f"{honest:.2f}")
        if flattered - honest < 0.02:
            st.caption(
                "Here the two differ only by chance. Try a set with several shots of each part."
            )


def ghosts_and_blur(dataset: Dataset, workspace: Workspace) -> None:
    photos = dataset.sample(30)
    choices = [name for name, count in zip(photos.classes, photos.counts, strict=True) if count > 1]
    if not choices:
        st.info("SMOTE blends two photos of one class, and no class here has two in training.")
        return
    name = st.selectbox("Class", choices, width=420, help="Those with two training photos or more.")
    triples = clearest_ghosts(photos, photos.classes.index(name), 2, 128)
    is_shown = _revealed(
        "**SMOTE** mixes two photos. What will the mix look like?", dataset, "ghosts"
    )
    for column, triple in zip(st.columns(2, gap="large"), triples, strict=False):
        with column:
            picture(montage([triple if is_shown else triple[:2]], 3), "Two photos, and their mix")
    if not is_shown:
        return
    st.markdown(
        "The defects lie in different places, so both show faintly: ghosts. These are SMOTE's "
        "most even mixes; the others are nearly copies.\n\n"
        "A **VAE** is scored pixel by pixel. "
        "Unsure where a fine mark goes, it does best by painting the average: blur."
    )
    show_jobs(workspace, dataset.item, "train")
    runs = [
        run
        for run in fitting_runs(dataset, workspace)
        if GENERATORS[run.record.settings.model].is_vae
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
    if not _revealed("Are these new defects, or copies of training photos?", dataset, "copy"):
        picture(montage([images]))
        return
    st.markdown(
        f"**{found.is_traced.sum()} of {len(images)}** are traced from a training photo, and "
        f"**{found.is_near_copy.sum()}** would be dropped as near-copies. The class rests on "
        f"**{counted(studio.specimens(label), 'specimen')}**. Try a common class, then the rarest."
    )
    picture(montage([images, pixels_of(found.nearest, images.shape[1])]), width=900)
    st.markdown(
        "Above, the decoder's raw samples. Below, the training photo most like each, in any flip, "
        "shift, zoom or colour. A sample is traced if its likeness beats that of other real photos "
        f"({found.by_chance:.2f}), and a near-copy from {COPY_FROM}."
    )
    st.caption(f"Likeness: {', '.join(f'{value:.2f}' for value in found.likeness)}.")


def two_phases(dataset: Dataset, workspace: Workspace) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox(
            "Simulated class", shipped.CLASSES, shipped.CLASSES.index("Delamination"), width=300
        )
        seed = st.number_input("Seed", 0, 999_999, width=150)
        st.caption(
            "Raw samples of the coating paper's model, after five minutes on simulated photos.",
            width="stretch",
        )
    for kind, images in shipped.samples(name, 8, seed).items():
        words, row = st.columns([2, 7], vertical_alignment="center")
        words.markdown(PHASE_TEXTS[kind])
        with row:
            picture(montage([[square(Image.fromarray(image), 128) for image in images]]))
    for column, (phase, history) in zip(st.columns(2), shipped.histories().items(), strict=True):
        with column:
            st.markdown(CURVE_TEXTS[phase])
            chart(curves({phase: history}), f"phase-{phase}")


def long_tail(dataset: Dataset, workspace: Workspace) -> None:
    st.markdown(
        "Make a copy whose classes fall from the largest to a handful, then take the lessons "
        "again on it."
    )
    rarest = st.slider("Training photos in the rarest class", 1, 50, 3, width=420)
    kept = long_tail_counts(dataset, rarest)
    now = dataset.counts.train[kept.index]
    name, cut = workspace.unused_name("dataset", f"{dataset.name}-tail"), (now - kept).sum()
    if now.min() < rarest:
        st.info(
            f"{text(now.idxmin())} is rarer already, with {counted(now.min(), 'training photo')}."
        )
    st.markdown(f"The copy leaves out {cut:,} of the {counted(now.sum(), 'training photo')}.")
    clicked = st.button(
        f"Make {text(name)}", f"tail-{dataset.id}-{name}", type="primary", disabled=not cut
    )
    st.dataframe(
        pd.DataFrame({"Training photos now": now, "In the copy": kept}).rename_axis("Class"),
        width=640,
    )
    if clicked:
        Rights(workspace).check_disk(dataset.folder / "photos")
        made = make_long_tailed(dataset.id, name, rarest=rarest, workspace=workspace)
        open_item(made.item, workspace)
        st.rerun()
