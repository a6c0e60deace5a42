import streamlit as st

from lab.classifiers.saved import open_classifier
from lab.data.dataset import dataset_behind
from lab.ui import classifying
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import friendly, start_page
from lab.ui.widgets import manage, mark_if_older, pick, pick_dataset, show_tabs

workspace = start_page(
    "Classify", "Sort new photos, with an honest account of what the classifier misses."
)

classifiers = workspace.names("classifier")
with (
    st.expander(
        "New classifier",
        not any(workspace.owns("classifier", name) for name in classifiers),
        icon=":material/add:",
    ),
    friendly(),
):
    classifying.fit_form(pick_dataset(workspace), workspace)
show_jobs(workspace, "fit", "add_photos")
if not classifiers:
    st.info("No classifier yet. Fit one above.")
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    saved = open_classifier(pick("classifier", classifiers), workspace)
    dataset = dataset_behind(saved.record.dataset, saved.folder, workspace)
    can_refit = dataset and saved.record.kind == "auto" and workspace.owns("classifier", saved.name)
    if can_refit and st.button("Refit", icon=":material/refresh:"):
        start_job(
            workspace,
            f"Refit {saved.name}",
            "fit",
            dataset=saved.record.dataset,
            name=saved.name,
            replace=True,
        )
    manage("classifier", saved.name, workspace)
if saved.record.simulated:
    st.caption("This classifier learned from simulated photos.")
mark_if_older(dataset, saved.record.revision)

views = {
    "New photos": classifying.new_photos,
    "Model card": classifying.model_card,
    "Mistakes": classifying.mistakes,
    "Export": classifying.export,
}
show_tabs(views, "part", saved, dataset, workspace)
