from lab.ui.compare_form import comparison_form, experiment_form
from lab.ui.compare_results import comparison_title, growing_grid, open_comparison, show_comparison
from lab.ui.current import dataset_bar, pick_result, stop_without_datasets
from lab.ui.jobs import active_jobs, show_jobs
from lab.ui.layout import form, form_button
from lab.ui.managing import manage
from lab.ui.session import friendly, next_step, start_page

workspace = start_page(
    "Compare",
    "Each way of topping up, with each classifier, scored on photos that none of them has seen.",
)

if dataset := dataset_bar(workspace, "comparison"):
    is_first = not workspace.items("comparison", dataset.id)
    with form("New", opens_first=is_first), friendly():
        comparison_form(dataset, workspace)
    if form_button("Experiments", "science"):
        experiment_form(dataset, workspace)
    show_jobs(workspace, dataset.item, "run_experiment", dataset.revision)
    show_jobs(workspace, dataset.item, "compare")
stop_without_datasets(workspace)

if dataset and active_jobs(workspace, dataset.item, "compare"):
    growing_grid(dataset.id, workspace)
elif item := pick_result(
    "comparison", workspace, "There is no comparison here yet.", comparison_title
):
    manage(item, workspace)
    show_comparison(open_comparison(item), workspace)
next_step("classify", "Next: classify new photos")
