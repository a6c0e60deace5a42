"""Atomic writes and versioned records: a crash leaves the old state or the new, never half."""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from lab.errors import LabError

FORMAT_VERSION = 2
PATIENCE_SECONDS = 10 if os.name == "nt" else 0


def fingerprint(*parts: Iterable[object]) -> str:
    text = "\0\0".join("\0".join(map(str, part)) for part in parts)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def patiently[T](action: Callable[..., T], *arguments: object) -> T:
    """Windows refuses to move a file that is open, or to open one that is moving.

    Pages poll the files that jobs write, and virus scanners open every new one.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return action(*arguments)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


def _hidden_sibling(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{os.getpid()}-{secrets.token_hex(4)}")


def write_bytes(path: Path, content: bytes) -> None:
    partial = _hidden_sibling(path)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        patiently(partial.replace, path)
    finally:
        partial.unlink(missing_ok=True)


def sweep_partials(folder: Path) -> None:
    """Remove what killed processes left half-written."""
    import psutil

    for partial in folder.glob(".partial-*-*"):
        if not psutil.pid_exists(int(partial.name.split("-")[1])):
            shutil.rmtree(partial) if partial.is_dir() else partial.unlink()


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """A hidden folder on the same disk as `beside`, gone when the block ends."""
    partial = _hidden_sibling(beside)
    sweep_partials(beside.parent)
    partial.mkdir()
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Fill a folder that appears at `path`, whole, only if the block succeeds."""
    path = path.resolve()

    def check_vacant() -> None:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise LabError(f"{path} already exists and is not empty. Choose another folder.")

    check_vacant()
    with scratch_folder(path) as partial:
        yield partial
        check_vacant()  # Another process may have filled it since.
        if path.exists():  # Keep the user's own empty folder: a shell may be standing in it.
            for child in partial.iterdir():
                patiently(child.rename, path / child.name)
        else:
            patiently(partial.rename, path)


def check_room(folder: Path, needed_bytes: int, advice: str = "") -> None:
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise LabError(
            f"The photos take {readable_size(needed_bytes)}, but the workspace's disk has "
            f"{readable_size(free)} free. Make room or empty the trash. {advice}".strip()
        )


def readable_size(count: int) -> str:
    if count < 2**20:
        return f"{count / 2**10:,.0f} kB"
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{count / 2**20:,.1f} MB"


def remove_folder(path: Path) -> None:
    with scratch_folder(path) as partial:
        patiently(path.rename, partial / "removed")


class Settings(BaseModel):
    """Options that forms, commands and stored records share."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Record(BaseModel):
    """A JSON file in the workspace."""

    version: int = FORMAT_VERSION

    def write(self, path: Path) -> None:
        write_bytes(path, self.model_dump_json().encode())

    @classmethod
    def read(cls, path: Path) -> Self:
        name = f"{path.parent.name}/{path.name}"
        try:
            content = json.loads(patiently(path.read_bytes))
            if content["version"] > FORMAT_VERSION:
                raise LabError(f"{name} was written by a newer Defect Lab. Upgrade to open it.")
            return cls.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise LabError(f"{name} is damaged or is not a Defect Lab file.") from error

    @classmethod
    def cached(cls, path: Path) -> Self | None:
        """For what can be made again: a damaged file counts as a missing one."""
        try:
            return cls.read(path)
        except (LabError, FileNotFoundError):
            return None
