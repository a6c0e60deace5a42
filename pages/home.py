import streamlit as st

from lab.sharing import Rights
from lab.ui.current import dataset_bar
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.session import start_page
from lab.ui.standing import show_standing
from lab.ui.widgets import gallery
from lab.workflows.demo import demo_samples, install_demo
from lab.workflows.xsdd import CREDIT

workspace = start_page(
    "Defect Lab",
    "Many photos of common defects, and a handful of the ones that matter? Start here.",
)

standing = st.container()
st.markdown("**From the demo**")
with st.spinner("Drawing defects"):
    samples = demo_samples()
gallery(list(samples.values()), list(samples), width=102)
st.caption("Drawn just now by a generator that learned from **simulated** ship-coating photos.")
st.page_link(
    "pages/lessons.py",
    label="Teaching? There are five short lessons.",
    icon=":material/school:",
)

if Rights(workspace).is_owner:
    st.subheader("Real photos to try", anchor=False)
    st.caption(CREDIT)
    show_jobs(workspace, None, "fetch_xsdd")
    if st.button("Fetch X-SDD", icon=":material/download:"):
        start_job(
            workspace,
            None,
            "Fetch X-SDD",
            "fetch_xsdd",
            name=workspace.unused_name("dataset", "x-sdd"),
        )
    weights_notice(workspace, "Training `fast` or fitting a classifier", "dinov2")

with st.spinner("Rendering the demo's photos"):
    install_demo(workspace=workspace)
with standing:  # Last, since a first visit must wait for the demo.
    show_standing(dataset_bar(workspace), workspace)
