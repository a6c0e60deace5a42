import streamlit as st

from lab.generators.runs import open_run
from lab.ui.current import dataset_bar, pick_result, show_provenance, stop_without_datasets
from lab.ui.jobs import active_jobs, show_jobs
from lab.ui.layout import form
from lab.ui.managing import manage
from lab.ui.session import friendly, next_step, start_page
from lab.ui.training import resume_form, runs_table, show_run, training_form, wait_for_new_run

workspace = start_page(
    "Train", "A generator learns from the training photos alone. It goes on if you close this tab."
)

starting = []
if dataset := dataset_bar(workspace, "run"):
    jobs = active_jobs(workspace, dataset.item, "train")
    starting = [job.record.arguments["run"] for job in jobs]
    is_first = not (starting or workspace.items("run", dataset.id))
    with form("New run", opens_first=is_first), friendly():
        training_form(dataset, workspace)
    show_jobs(workspace, dataset.item, "train")
    wait_for_new_run(starting, workspace)
stop_without_datasets(workspace)

advice = "There is no run here yet. One minute at 64 pixels is enough to watch it learn."
if not (item := pick_result("run", workspace, advice)):
    st.stop()
with friendly():
    run = open_run(item.id, workspace)
    dataset = show_provenance(item, run.record.dataset, run.record.revision, workspace)
    has_job = run.name in starting or bool(active_jobs(workspace, item, "train"))
    if dataset and workspace.owns(item) and not has_job:
        resume_form(run, dataset, workspace)
    show_jobs(workspace, item, "train")
    show_run(item.id, workspace, live=has_job or run.status == "running")
manage(item, workspace)

with st.expander("All runs on this dataset"):
    runs_table(workspace)
next_step("generate", "Next: generate defects")
