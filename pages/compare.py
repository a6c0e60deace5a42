import streamlit as st

from lab.ui.compare_form import comparison_form, experiment_form
from lab.ui.compare_results import growing_grid, open_comparison, show_comparison
from lab.ui.current import dataset_bar, pick_result, stop_without_datasets
from lab.ui.jobs import active_jobs, show_jobs
from lab.ui.managing import manage
from lab.ui.session import friendly, next_step, start_page

workspace = start_page(
    "Compare",
    "Each way of topping up, with each classifier, scored on photos that none of them has seen.",
)

if dataset := dataset_bar(workspace, "comparison"):
    is_first = not workspace.items("comparison", dataset.id)
    with st.expander("New comparison", is_first, icon=":material/add:"), friendly():
        comparison_form(dataset, workspace)
    experiments = st.expander(
        "The papers' experiments", icon=":material/science:", key="experiments", on_change="rerun"
    )
    if experiments.open:
        with experiments:
            experiment_form(dataset, workspace)
    show_jobs(workspace, dataset.item, "compare")
stop_without_datasets(workspace)

if dataset and active_jobs(workspace, dataset.item, "compare"):
    growing_grid(dataset.id, workspace)
else:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if item := pick_result("comparison", workspace, "There is no comparison here yet."):
            manage(item, workspace)
    if item:
        show_comparison(open_comparison(item), workspace)
next_step("classify", "Next: classify new photos")
