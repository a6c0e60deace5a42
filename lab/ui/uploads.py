"""Photos from the browser or from a folder on the server, as a path that a workflow can read."""

import hashlib
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from lab.data.sources import LABEL_SUFFIXES
from lab.errors import LabError
from lab.jobs.queue import PHOTOS
from lab.sharing import Rights
from lab.storage import new_folder
from lab.workspace import Workspace, folder_names


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    uploads: Path | None = None  # the lab's own folder for them, which a job takes over


def choose_source(workspace: Workspace, key: str, camera: bool = False) -> Source | None:
    ways = ["Zip or files", "Folder"]
    if Rights(workspace).is_owner:
        ways.append("Path on this computer")
    if camera:
        ways.append("Camera")
    way = st.segmented_control(
        "Photos from", ways, default=ways[0], required=True, key=f"{key}-way"
    )
    # A new round empties the uploader, which frees the memory that it holds.
    widget = f"{key}-{way}-{source_round(key)}"
    if way == "Path on this computer":
        typed = (
            st.text_input("Path of a folder, an archive or a label file", key=widget)
            .strip()
            .strip("\"'")
        )
        return Source(path := Path(typed).expanduser().resolve(), path.stem) if typed else None
    if way == "Camera":
        files = list(filter(None, [st.camera_input("Point it at the defect", key=widget)]))
    else:
        files = st.file_uploader(
            "A folder of photos"
            if way == "Folder"
            else "Photos, or a zip or tar of them. Add the label file too, if there is one",
            accept_multiple_files="directory" if way == "Folder" else True,
            max_upload_size=Rights(workspace).upload_mb,
            key=widget,
            help="For more than a few hundred photos, a zip or a path is much quicker.",
        )
    return stage(files, workspace) if files else None


def source_round(key: str) -> int:
    return st.session_state.get(f"_{key}-round", 0)


def reset_source(key: str) -> None:
    st.session_state[f"_{key}-round"] = source_round(key) + 1


def stage(files: Sequence[UploadedFile], workspace: Workspace) -> Source:
    """Write uploads to disk once, under names that cannot leave their folder."""
    folder = (
        workspace.home
        / "uploads"
        / hashlib.sha256("".join(f.file_id for f in files).encode()).hexdigest()[:16]
    )
    if not (folder / PHOTOS).exists():
        for older in folder.parent.glob("*"):
            if time.time() - older.stat().st_mtime > Rights(workspace).upload_kept_seconds:
                shutil.rmtree(older, ignore_errors=True)
        Rights(workspace).check_upload(sum(file.size for file in files))
        with new_folder(folder / PHOTOS) as partial:
            for number, file in enumerate(files):
                parts = [part for part in file.name.replace("\\", "/").split("/") if part]
                if parts and not any(part.startswith(".") for part in parts):
                    path = partial.joinpath(*(folder_names([part])[0] for part in parts))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    (
                        path.with_stem(f"{path.stem} ({number})") if path.exists() else path
                    ).write_bytes(file.getbuffer())
    os.utime(folder)
    named = next((file for file in files if Path(file.name).suffix not in LABEL_SUFFIXES), files[0])
    return Source(folder / PHOTOS, Path(named.name.split("/")[0]).stem, folder / PHOTOS)


def staged_file(file: UploadedFile, workspace: Workspace) -> Path:
    if not (path := next(stage([file], workspace).path.iterdir(), None)):
        raise LabError(f"{file.name} is a hidden file. Give it another name.")
    return path
