import streamlit as st

from lab.generators.runs import open_run
from lab.ui import studio as tools
from lab.ui.current import dataset_bar, pick_result, show_provenance
from lab.ui.grafting import on_your_photo
from lab.ui.layout import note
from lab.ui.session import next_step, start_page
from lab.ui.widgets import show_tabs
from lab.workflows.studio import Studio

workspace = start_page(
    "Generate",
    "Steer one synthetic defect with the sliders. The address holds your settings.",
)

dataset = dataset_bar(workspace, "run")
item = pick_result(
    "run", workspace, "There is no generator here yet. Train one to sample whole images."
)
if not item:
    if dataset and (defects := [name for name in dataset.training_classes if name != dataset.good]):
        label, seed = tools.class_and_seed(defects)
        st.subheader("On your photo", anchor=False)
        on_your_photo(dataset, defects[label], seed, workspace)
    tools.import_run_form(workspace)
    next_step("train", "Go to Train")
    st.stop()
run = open_run(item.id, workspace)
label, seed = tools.class_and_seed(run.record.classes)
dataset = show_provenance(item, run.record.dataset, run.record.revision, workspace)
if run.record.simulated and not dataset:
    note("This generator learned from simulated photos.")
studio = Studio(run, workspace)

views = {
    "Steer": lambda: tools.steering(studio, label, seed),
    "Finished": lambda: tools.finished_samples(studio, label, seed),
    "On your photo": lambda: on_your_photo(dataset, run.record.classes[label], seed, workspace),
    "Morph": lambda: tools.morphing(studio, label, seed),
    "From a photo": lambda: tools.photo_variations(studio, label, seed),
    "Defect and surface": lambda: tools.surface_swaps(studio, label, seed),
    "Quality": lambda: tools.quality(run, workspace),
    "Download": lambda: tools.downloads(run, seed, workspace),
}
show_tabs(views, "tool")

tools.import_run_form(workspace)
next_step("compare", "Next: does it help?")
