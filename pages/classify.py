import streamlit as st

from lab.classifiers.saved import open_classifier
from lab.ui import classifying
from lab.ui.current import dataset_bar, pick_result, show_provenance, stop_without_datasets
from lab.ui.jobs import show_jobs
from lab.ui.layout import form, note
from lab.ui.managing import manage
from lab.ui.new_photos import new_photos
from lab.ui.session import friendly, start_page
from lab.ui.widgets import show_tabs

workspace = start_page(
    "Classify", "Find the defects in new photos, with an honest account of what is missed."
)

if dataset := dataset_bar(workspace, "classifier"):
    is_first = not workspace.items("classifier", dataset.id)
    with form("New classifier", opens_first=is_first), friendly():
        classifying.fit_form(dataset, workspace)
    show_jobs(workspace, dataset.item, "fit")
stop_without_datasets(workspace)

if not (item := pick_result("classifier", workspace, "There is no classifier here yet.")):
    st.stop()
with friendly():
    saved = open_classifier(item.id, workspace)
    dataset = show_provenance(item, saved.record.dataset, saved.record.revision, workspace)
    classifying.refit_button(saved, dataset, workspace)
    show_jobs(workspace, item, "fit")
    if saved.record.simulated and not dataset:
        note("This classifier learned from simulated photos.")
    views = {
        "New photos": new_photos,
        "Model card": classifying.model_card,
        "Mistakes": classifying.mistakes,
        "Export": classifying.export,
    }
    show_tabs(views, "part", saved, dataset, workspace)
manage(item, workspace)
