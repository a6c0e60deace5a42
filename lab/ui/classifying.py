"""The Classify page: fitting, the model card, the mistakes and the export."""

from importlib import resources

import streamlit as st

from lab.charts.scores import confusion_matrix, escape_curve
from lab.classifiers.saved import SavedClassifier
from lab.data.dataset import Dataset, as_whole
from lab.data.intake import current_name
from lab.data.record import Edit
from lab.evaluation.card import ModelCard
from lab.evaluation.escapes import Escapes
from lab.jobs.queue import OUTPUT
from lab.ui.editor import Editor
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.layout import header
from lab.ui.session import action, friendly, text
from lab.ui.widgets import chart, page_of, picture, view_of
from lab.wording import counted
from lab.workflows.fit import set_max_escape
from lab.workspace import Workspace

ESCAPE_RATES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)


def fit_form(dataset: Dataset, workspace: Workspace) -> None:
    weights_notice(workspace, "Fitting a classifier", "dinov2")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name", workspace.unused_name("classifier", dataset.name), width=300
        ).strip()
        crops = bool(dataset.table.box.notna().any()) and st.toggle(
            "For crops",
            help="For a model that is given the crop around a defect, and not whole photos.",
        )
        synthesis = True
        if dataset.has_places and not crops:
            synthesis = st.toggle(
                "Try synthetic defects",
                value=True,
                help="Rare defects are grafted onto other photos. They are used only if they help.",
            )
        clicked = st.button(
            "Fit", f"fit-{dataset.id}", type="primary", icon=":material/play_arrow:"
        )
    st.caption("It needs no settings, and takes about two minutes for each thousand photos.")
    if clicked:
        workspace.vacant("classifier", name)
        start_job(
            workspace,
            dataset.item,
            f"Fit {name}",
            "fit",
            dataset=dataset.id,
            name=name,
            crops=crops,
            synthesis=synthesis,
        )


def refit_button(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    if not dataset or saved.record.kind != "auto" or not workspace.owns(saved.item):
        return
    if header("actions").button("Refit", f"refit-{saved.item.id}", icon=":material/refresh:"):
        options: dict[str, object] = {"dataset": dataset.id, "name": saved.item.id, "replace": True}
        options |= {"crops": saved.record.crops, "max_escape": saved.record.max_escape}
        options["synthesis"] = saved.record.may_synthesise
        start_job(workspace, saved.item, f"Refit {saved.name}", "fit", **options)


def model_card(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    card = ModelCard(saved.record)
    st.container(key="headline").markdown(text(card.summary()))
    if saved.record.synthesis:
        st.markdown(card.synthesis_summary())
    if card.escapes:
        _escapes(saved, workspace)
    if card.needs_photos:
        st.info(f"More photos would help most in: {text(', '.join(card.needs_photos))}.")
    st.dataframe(card.by_class.round(2), hide_index=True)
    chart(confusion_matrix(card.matrix, card.classes), "card-confusion")


@st.fragment
@friendly()
def _escapes(saved: SavedClassifier, workspace: Workspace) -> None:
    record = saved.record
    left, right = st.columns(2, gap="large")
    with left:
        rate = record.max_escape
        if Escapes(record).escaped:
            rates, key = sorted({*ESCAPE_RATES, rate}), f"escape-{saved.item.id}-{saved.revision}"
            rate = st.select_slider(
                "Defects that may pass", rates, rate, lambda share: f"{100 * share:g}%", key
            )
        escapes = Escapes(record, rate)
        (st.markdown if escapes.is_promised else st.warning)(text(escapes.summary()))
        can_change = rate != record.max_escape and workspace.owns(saved.item)
        if can_change and st.button("Use this rate", type="primary"):
            action(set_max_escape, saved.item.id, rate, workspace=workspace)()
            st.rerun()
    if escapes.escaped and escapes.held_back:
        with right:
            chart(escape_curve(escapes.curve(), escapes.escaped, escapes.held_back), "escapes")


def mistakes(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    if not dataset:
        st.info("The photos of this classifier's dataset are not available here.")
        return
    record, editor = saved.record, Editor(dataset, workspace)
    table = dataset.table if record.crops else as_whole(dataset.table)
    classes = [current_name(name, dataset) for name in record.classes]
    held = set(zip(table.file.tolist(), table.label.tolist(), strict=True))
    wrong = [
        n for n in ModelCard(record).mistakes if (record.files[n], classes[record.truth[n]]) in held
    ]
    st.markdown(
        f"{counted(len(wrong), 'mistake')}, the most confident first. Some may be wrong labels: "
        "correct those, then refit."
    )
    editor.undo_button()
    shown = wrong[page_of(len(wrong), 12, "mistakes")]
    with st.container(horizontal=True):
        for n in shown:
            truth, predicted = classes[record.truth[n]], classes[record.predicted[n]]
            rows = table[(table.file == record.files[n]) & (table.label == truth)]
            with st.container(border=True, width=190):
                picture(
                    view_of(dataset.stored(rows)[0]),
                    f"{rows.source.iloc[0].rpartition('/')[2]}: labelled {truth}, "
                    f"predicted {predicted} ({record.confidence[n]:.0%})",
                )
                edit = Edit(action="relabel", rows=tuple(rows.index), label=predicted)
                editor.button("The call is right", edit, str(n))
                editor.relabel_box(rows.index, str(n))


def export(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    show_jobs(workspace, saved.item, "export_classifier", saved.revision)
    if st.button("Export as ONNX", f"export-{saved.item.id}", type="primary"):
        start_job(
            workspace,
            saved.item,
            f"Export {saved.name}",
            "export_classifier",
            classifier=saved.item.id,
            out=f"{OUTPUT}/classifier.onnx",
        )
    st.caption("To use it, install onnxruntime, NumPy and Pillow:")
    st.code((resources.files("lab.classifiers") / "onnx_example.txt").read_text(), "python")
