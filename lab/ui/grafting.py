"""The Generate page's "On your photo": one defect, placed and steered by hand."""

from pathlib import Path

import streamlit as st

from lab.data.dataset import Dataset
from lab.data.photos import Photo
from lab.grafting.grafter import Graft
from lab.sharing import Rights
from lab.ui import address
from lab.ui.jobs import weights_notice
from lab.ui.session import friendly, next_step, text
from lab.ui.widgets import data_url, download_name, picture
from lab.workflows.grafting import Controls, HandGrafter, full_size_files, hand_grafter, preview
from lab.workspace import Workspace

HTML = '<img tabindex="0" alt="Your photo. Click to place the defect." style="cursor:crosshair">'
JS = Path(__file__).with_name("pointer.js").read_text("utf-8")
OFFERED_PHOTOS = 200
SLIDERS = {  # low, high, default and step
    "size": (0.25, 3.0, 1.0, 0.05),
    "angle": (-180.0, 180.0, 0.0, 5.0),
    "strength": (0.1, 2.0, 1.0, 0.05),
}


def on_your_photo(dataset: Dataset | None, name: str, seed: int, workspace: Workspace) -> None:
    if not dataset:
        st.info("Grafting lifts defects from the training photos, which are not here.")
        return
    if name == dataset.good or name not in dataset.training_classes:
        st.info(f"{text(name)} has no defect to lift. Choose another class above.")
        return
    grafter, label = hand_grafter(dataset), dataset.training_classes.index(name)
    if not grafter.is_marked(label):
        st.caption("This class has no marks, so the lab must guess where its defects are.")
        next_step("data", "Mark a few photos for cleaner grafts", section="Mark")
        if not Rights(workspace).is_owner or not weights_notice(workspace, "That guess", "dinov2"):
            return
        if not st.toggle("Let it guess", help="It first learns a map, in about half a minute."):
            return
    _placing(grafter, label, seed, workspace)


@st.fragment
def _placing(grafter: HandGrafter, label: int, seed: int, workspace: Workspace) -> None:
    with friendly():
        view, side, controls = st.columns([2.5, 1, 2.5], gap="medium")
        with controls:
            host = _host(grafter, label, workspace)
            values = {
                key: st.slider(
                    key.title(),
                    low,
                    high,
                    step=step,
                    **address.tied(key, address.number(key, low, high, default)),
                )
                for key, (low, high, default, step) in SLIDERS.items()
            }
        centre = address.number("x", 0.0, 1.0, 0.5), address.number("y", 0.0, 1.0, 0.5)
        with view, st.spinner("Lifting the defects"):
            graft = grafter.graft(
                host, label, seed, Controls(centre if address.get("x") else None, **values)
            )
        image, mask = preview(graft)
        with view, st.container(key="samples"):
            data = {"image": data_url(image), "aspect": image.width / image.height}
            pointer = st.components.v2.component("pointer", html=HTML, js=JS)
            place = list(map(float, graft.pose.centre))
            pointer(key="pointer", data=data | {"place": place}, on_place_change=_clicked)
        with side:
            st.caption("Click the photo to move the defect.")
            picture(mask, "Its mask")
            picture(graft.cutout.pixels, "Lifted from")
        with controls:
            _buttons(graft, grafter.dataset, seed)


def _clicked() -> None:
    if place := st.session_state["pointer"].place:
        address.put(x=f"{float(place[0]):.3f}", y=f"{float(place[1]):.3f}")


def _host(grafter: HandGrafter, label: int, workspace: Workspace) -> Photo:
    hosts = {photo.digest: photo for photo in grafter.hosts(label)[:OFFERED_PHOTOS]}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choice = st.container()
        with st.popover("Upload", icon=":material/upload:"):
            file = st.file_uploader(
                "A photo of your own", max_upload_size=Rights(workspace).upload_mb
            )
    if file:
        choice.markdown(text(file.name))
        if st.session_state.get("_host", [None])[0] != file.file_id:
            st.session_state["_host"] = file.file_id, grafter.opened(file.getvalue())
        return st.session_state["_host"][1]
    st.session_state.pop("_host", None)
    names = {key: photo.stored.source for key, photo in hosts.items() if photo.stored}
    tie = address.view("photo", list(hosts))
    return hosts[choice.selectbox("Photo", hosts, format_func=names.__getitem__, **tie)]


def _buttons(graft: Graft, dataset: Dataset, seed: int) -> None:
    with st.container(horizontal=True):
        if st.button("Next defect", "shuffle-graft"):
            address.put(seed=seed + 1)
            st.rerun()
        st.button(
            "Reset",
            "graft-reset",
            icon=":material/restart_alt:",
            on_click=lambda: address.put(x=None, y=None, **dict.fromkeys(SLIDERS)),
        )
        st.download_button(
            "Save photo and mask",
            lambda: full_size_files(graft),
            download_name(f"{dataset.name} graft", "zip"),
            on_click="ignore",
        )
