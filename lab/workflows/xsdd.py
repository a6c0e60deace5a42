"""Fetch X-SDD, the one real dataset that the lab offers."""

import hashlib
from pathlib import Path, PurePosixPath

from lab import progress
from lab.data.dataset import Dataset
from lab.data.limits import Limits
from lab.data.sources import Files, open_source
from lab.errors import LabError
from lab.storage import patiently, scratch_folder
from lab.workflows.base import workflow
from lab.workflows.importing import import_dataset
from lab.workspace import DEFAULT, Workspace

CREDIT = (
    "X-SDD: 1,360 defects of hot-rolled steel, photographed and labelled by Feng, Gao and Luo "
    "(Symmetry 13(4):706). Their repository is under the Apache-2.0 licence."
)
COMMIT = "adf880814dbd365c73fc3643019272b5637fecc2"
URL = f"https://github.com/Fighter20092392/X-SDD-A-New-benchmark/archive/{COMMIT}.zip"
CONTENT_HASH = "07a33575ee21dc5058498c3310173398ce8f04512f42f4a4bd73d9f42e20adae"


def content_hash(photos: Files) -> str:
    """Of each class, name and file: an archive's own bytes change when the host repacks it."""
    digest = hashlib.sha256()
    for name in sorted(photos, key=lambda name: name.parts[-2:]):
        digest.update(
            "/".join(name.parts[-2:]).encode() + hashlib.sha256(photos[name].read_bytes()).digest()
        )
    return digest.hexdigest()


def _is_dataset_photo(name: PurePosixPath) -> bool:
    return name.parts[-4:-2] == ("X-SDD", "datas") and name.suffix.lower() in (".jpg", ".png")


@workflow
def fetch_xsdd(name: str = "x-sdd", *, workspace: Workspace = DEFAULT) -> Dataset:
    import pooch

    workspace.vacant("dataset", name)
    with scratch_folder(workspace.home / "download") as folder:
        progress.report(0, "Downloading X-SDD")
        pooch.get_logger().setLevel("WARNING")
        try:
            archive = Path(pooch.retrieve(URL, None, "x-sdd.zip", folder))
        except OSError as error:
            raise LabError(
                "X-SDD could not be downloaded. Check the connection to GitHub."
            ) from error
        with open_source(archive, folder, Limits()) as files:
            photos = {inner: path for inner, path in files.items() if _is_dataset_photo(inner)}
            if content_hash(photos) != CONTENT_HASH:
                raise LabError(
                    "The download does not hold the expected X-SDD photos, so it was discarded."
                )
            for inner, path in photos.items():
                (folder / "photos" / inner.parent.name).mkdir(parents=True, exist_ok=True)
                patiently(path.rename, folder / "photos" / inner.parent.name / inner.name)
        return import_dataset(folder / "photos", name, credit=CREDIT, workspace=workspace)
