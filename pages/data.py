import streamlit as st

from lab.ui import address
from lab.ui.auditing import show_audit
from lab.ui.browse import overview, specimens
from lab.ui.current import dataset_bar
from lab.ui.importing import add_form, import_form
from lab.ui.jobs import show_jobs
from lab.ui.layout import form
from lab.ui.managing import manage
from lab.ui.marking import marking
from lab.ui.rebalancing import show_rebalancing
from lab.ui.session import friendly, next_step, start_page
from lab.ui.widgets import show_tabs

workspace = start_page(
    "Data",
    "Bring your photos in, check them, and even out the classes. Your own files are never changed.",
)

dataset, datasets = dataset_bar(workspace), workspace.items("dataset")
with form("Import photos", "upload", opens_first=not datasets), friendly():
    import_form(workspace)
if item := workspace.get("dataset", address.get("dataset") or ""):  # a damaged one too
    manage(item, workspace)
show_jobs(workspace, None, "import_dataset")
if not datasets:
    st.info("There is no dataset yet. Import your photos above.")
if not dataset:
    st.stop()

views = {
    "Photos": overview,
    "Audit": show_audit,
    "Mark": marking,
    "Split": specimens,
    "Rebalance": show_rebalancing,
    "Add photos": add_form,
}
show_tabs(views, "section", dataset, workspace)

with st.container(horizontal=True):
    next_step("train", "Next: train a generator")
    next_step("classify", "Or fit a classifier now")
