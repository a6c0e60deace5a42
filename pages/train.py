import streamlit as st

from lab.generators.runs import open_run
from lab.ui.jobs import active_jobs, show_jobs
from lab.ui.session import friendly, next_step, start_page
from lab.ui.training import resume_form, runs_table, show_run, training_form, wait_for_run
from lab.ui.widgets import manage, mark_if_older, pick, pick_dataset
from lab.workflows.sample import dataset_of

workspace = start_page(
    "Train", "A generator learns from the training photos alone. It goes on if you close this tab."
)

training = [job.record.arguments["run"] for job in active_jobs(workspace, "train")]
with st.expander("New run", not training, icon=":material/add:"), friendly():
    training_form(pick_dataset(workspace), workspace)
show_jobs(workspace, "train")

runs = workspace.names("run")
if training and training[0] not in runs:
    wait_for_run(training[0], workspace)
    st.stop()
if not runs:
    st.info("No runs yet. One minute at 64 pixels is enough to watch it learn.")
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    run = open_run(pick("run", runs), workspace)
    if workspace.owns("run", run.name) and run.record.dataset and run.name not in training:
        resume_form(run, workspace)
    manage("run", run.name, workspace)
mark_if_older(dataset_of(run, workspace), run.record.revision)
show_run(run.name, workspace, live=run.name in training or run.status == "running")

with st.expander("All runs"):
    runs_table(workspace)
next_step("generate", "Next: generate defects")
