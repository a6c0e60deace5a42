"""Who is the owner, and what a visitor gets."""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import PositiveFloat, PositiveInt

from lab.data.limits import Limits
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


@dataclass(frozen=True)
class Rights:
    """What the user of a workspace may do. Every limit on visitors is decided here."""

    workspace: Workspace

    @property
    def is_owner(self) -> bool:
        """Only the owner may reach the server's files and network, publish, or size a model."""
        return self.workspace.host is None

    @property
    def upload_mb(self) -> int | None:
        return None if self.is_owner else Quota.configured().upload_mb

    @property
    def upload_kept_seconds(self) -> float:
        return 24 * 3600 if self.is_owner else 60

    @property
    def source_limits(self) -> Limits:
        if self.is_owner:
            return Limits()
        return Limits(unpacked_bytes=Quota.configured().disk_mb * 2**20, files=50_000)

    def check_disk(self, *more: Path) -> None:
        """`more` are folders that count towards this workspace, or are about to be copied in."""
        limit = Quota.configured().disk_mb
        if not self.is_owner and megabytes([self.workspace.home, *more]) > limit:
            raise LabError(f"A visitor may store {limit} MB. Delete something to go on.")

    def check_room(self, *more: Path) -> None:
        """Before new work: this visitor's share of the disk, and that of all visitors."""
        self.check_disk(*more)
        host, limit = self.workspace.host, Quota.configured().total_disk_mb
        if host and megabytes([host / "visitors"]) > limit:
            raise LabError("This lab has no room for more visitors' data. Try again later.")

    def check_upload(self, size: int) -> None:
        if self.upload_mb and size > self.upload_mb * 2**20:
            raise LabError(f"A visitor may upload {self.upload_mb} MB at a time.")
        self.check_room()

    def check_queue(self, waiting: Iterable[Workspace]) -> None:
        """`waiting` holds the workspace of each job that is queued or running."""
        if self.is_owner:
            return
        quota, visitors = Quota.configured(), [other for other in waiting if other.host]
        if sum(other.root == self.workspace.home for other in visitors) >= quota.jobs:
            raise LabError(
                f"A visitor may have {quota.jobs} jobs at once. Wait for one, or stop it."
            )
        if len(visitors) >= quota.queue:
            raise LabError("The queue is full. Try again in a few minutes.")

    def check_job_time(self, seconds: float) -> None:
        minutes = Quota.configured().job_minutes
        if not self.is_owner and seconds > 60 * minutes:
            raise LabError(f"Stopped at a visitor's limit of {minutes:g} minutes a job.")
