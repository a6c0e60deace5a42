import streamlit as st

from lab.generators.runs import open_run
from lab.ui import studio as tools
from lab.ui.session import go_first_to, next_step, start_page
from lab.ui.widgets import pick, show_tabs
from lab.workflows.studio import Studio

workspace = start_page(
    "Generate",
    "Each slider follows one of the ways in which a class varies most. "
    "The address holds your settings.",
)

if not (runs := workspace.names("run")):
    tools.import_run_form(workspace)
    go_first_to("train", "There is no generator yet. Train one first.")

with st.container(horizontal=True, vertical_alignment="bottom"):
    run = open_run(pick("run", runs), workspace)
    label, seed = tools.class_and_seed(run)
if run.record.simulated:
    st.caption("This generator learned from simulated photos.")
studio = Studio(run, workspace)

views = {
    "Steer": lambda: tools.steering(studio, label, seed),
    "Morph": lambda: tools.morphing(studio, label, seed),
    "From a photo": lambda: tools.photo_variations(studio, label, seed),
    "Defect and surface": lambda: tools.surface_swaps(studio, label, seed),
    "Quality": lambda: tools.quality(run, workspace),
    "Download": lambda: tools.downloads(run, seed, workspace),
}
show_tabs(views, "tool")

tools.import_run_form(workspace)
next_step("compare", "Next: does it help?")
