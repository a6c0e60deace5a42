"""Who is the owner, and what a visitor gets."""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import PositiveFloat, PositiveInt

from lab.errors import LabError
from lab.storage import Settings
from lab.workspace import Workspace


class Quota(Settings):
    """A visitor's limits. DEFECT_LAB_VISITOR_<NAME> sets each."""

    upload_mb: PositiveInt = 200
    disk_mb: PositiveInt = 1000
    job_minutes: PositiveFloat = 6
    jobs: PositiveInt = 2  # queued or running, for one visitor
    queue: PositiveInt = 10  # the same, for all visitors together
    hours: PositiveFloat = 24  # without a visit, until the workspace is deleted
    total_disk_mb: PositiveInt = 20_000  # for all visitors together

    @classmethod
    def configured(cls) -> Self:
        values = {
            name: os.environ.get(f"DEFECT_LAB_VISITOR_{name.upper()}") for name in cls.model_fields
        }
        return cls.model_validate({name: value for name, value in values.items() if value})


def owner_secret(workspace: Workspace) -> str:
    """DEFECT_LAB_SECRET, or one that is made once and that only this account can read."""
    if given := os.environ.get("DEFECT_LAB_SECRET"):
        return given
    file = workspace.home / "owner.secret"
    workspace.home.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.home / ".lock"):
        file.touch(mode=0o600)
        if not file.read_text():
            file.write_text(secrets.token_urlsafe(24))
        return file.read_text()


def is_owner_secret(offered: str | None, workspace: Workspace) -> bool:
    return secrets.compare_digest((offered or "").encode(), owner_secret(workspace).encode())


def visitor_workspace(host: Workspace, token: str) -> Workspace:
    """The folder's name is a hash of the token, so a path in a message gives nothing away."""
    root = host.home / "visitors" / hashlib.sha256(token.encode()).hexdigest()[:24]
    root.mkdir(parents=True, exist_ok=True)
    os.utime(root)
    return Workspace(root=root, host=host.home)


def expire_visitors(host: Workspace) -> None:
    oldest = time.time() - 3600 * Quota.configured().hours
    for folder in host.home.glob("visitors/*"):
        if folder.stat().st_mtime < oldest:
            shutil.rmtree(folder, ignore_errors=True)


def megabytes(folders: Iterable[Path]) -> float:
    total = 0
    for parent, _, names in (level for folder in folders for level in os.walk(folder)):
        for name in names:
            with suppress(FileNotFoundError):  # A running job replaces files.
                total += os.stat(os.path.join(parent, name)).st_size
    return total / 2**20


def check_disk(folders: Iterable[Path]) -> None:
    if megabytes(folders) > (limit := Quota.configured().disk_mb):
        raise LabError(f"A visitor may store {limit} MB. Delete something to go on.")


def check_room_for_visitors(host: Path) -> None:
    if megabytes([host / "visitors"]) > Quota.configured().total_disk_mb:
        raise LabError("This lab has no room for more visitors' data. Try again later.")
