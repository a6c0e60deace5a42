import streamlit as st

from lab.ui.compare_form import comparison_form, experiment_form
from lab.ui.compare_results import growing_grid, open_comparison, show_comparison
from lab.ui.jobs import active_jobs, show_jobs
from lab.ui.session import friendly, next_step, start_page
from lab.ui.widgets import manage, pick, pick_dataset

workspace = start_page(
    "Compare",
    "Each way of topping up, with each classifier, scored on photos that none of them has seen.",
)

dataset = pick_dataset(workspace)
comparisons = workspace.names("comparison")
own = [name for name in comparisons if name.rpartition("-")[0] == dataset.name[:60]]
with st.expander("New comparison", not own, icon=":material/add:"), friendly():
    comparison_form(dataset, workspace)
experiments = st.expander(
    "The papers' experiments", icon=":material/science:", key="experiments", on_change="rerun"
)
if experiments.open:
    with experiments:
        experiment_form(dataset, workspace)
show_jobs(workspace, "compare")

# A visitor may be shown a comparison without its dataset.
datasets = {name[:60] for name in workspace.names("dataset")}
shown = own + [name for name in comparisons if name.rpartition("-")[0] not in datasets]
if active_jobs(workspace, "compare"):
    growing_grid(workspace)
elif shown:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = pick("comparison", shown)
        manage("comparison", name, workspace)
    show_comparison(open_comparison(workspace.find("comparison", name)), workspace)
else:
    st.info("No comparison of this dataset yet. The choices above are a good start.")
next_step("classify", "Next: classify new photos")
