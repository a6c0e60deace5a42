"""Where datasets, runs, comparisons and classifiers live."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pathvalidate import is_valid_filename, sanitize_filename
from platformdirs import user_data_path

from lab.errors import LabError
from lab.storage import Settings, remove_folder

Kind = Literal["dataset", "run", "comparison", "classifier"]
MAX_NAME_LENGTH = 80
PUBLISHED = "published"  # An empty file of this name shows its folder to visitors.


class Workspace(Settings):
    root: Path | None = None  # None: DEFECT_LAB_HOME, else the user's data folder.
    host: Path | None = None  # A visitor also reads what is published in this workspace.

    @property
    def home(self) -> Path:
        chosen = self.root or os.environ.get("DEFECT_LAB_HOME")
        return Path(chosen or user_data_path("defect-lab", appauthor=False)).expanduser().resolve()

    @property
    def demo(self) -> Path:
        """A workspace of its own that everyone reads and nobody edits."""
        return (self.host or self.home) / "demo"

    def path(self, kind: Kind, name: str) -> Path:
        """The place in this workspace for `name`, whether or not it exists."""
        valid = is_valid_filename(name, platform="universal") and not name.startswith(".")
        if not valid or len(name) > MAX_NAME_LENGTH:
            raise LabError(
                f"'{name}' cannot name a {kind}. Use up to {MAX_NAME_LENGTH} characters, "
                'none of / \\ : * ? " < > | and no leading dot.'
            )
        return self.home / f"{kind}s" / name

    def _folders(self, kind: Kind) -> dict[str, Path]:
        found = list(self.demo.glob(f"{kind}s/*/{kind}.json"))
        found += self.host.glob(f"{kind}s/*/{PUBLISHED}") if self.host else []
        found += sorted(self.home.glob(f"{kind}s/*/{kind}.json"), key=lambda p: p.stat().st_mtime)
        return {p.parent.name: p.parent for p in found if not p.parent.name.startswith(".")}

    def names(self, kind: Kind) -> list[str]:
        """Most recently changed first."""
        return list(reversed(self._folders(kind)))

    def find(self, kind: Kind, name: str) -> Path:
        folders = self._folders(kind)
        if name not in folders:
            known = f"Choose from: {', '.join(folders)}." if folders else "There are none yet."
            raise LabError(f"There is no {kind} named '{name}'. {known}")
        return folders[name]

    def vacant(self, kind: Kind, name: str) -> Path:
        path = self.path(kind, name)
        if path.exists() or name in self._folders(kind):
            raise LabError(f"A {kind} named '{name}' exists. Choose another name or delete it.")
        return path

    def owns(self, kind: Kind, name: str) -> bool:
        return self.path(kind, name).exists()

    def writable(self, kind: Kind, name: str) -> Path:
        folder = self.find(kind, name)
        if not self.owns(kind, name):
            raise LabError(f"The {kind} '{name}' is read-only.")
        return folder

    def delete(self, kind: Kind, name: str) -> None:
        from filelock import FileLock, Timeout

        folder = self.writable(kind, name)
        try:
            with FileLock(folder / ".lock", timeout=0):
                pass
        except Timeout:
            raise LabError(f"The {kind} '{name}' is in use. Stop its job first.") from None
        remove_folder(folder)

    def unused_name(self, kind: Kind, stem: str) -> str:
        taken, stem = self._folders(kind), folder_names([stem])[0][: MAX_NAME_LENGTH - 8]
        candidates = (stem if n == 1 else f"{stem}-{n}" for n in range(1, len(taken) + 2))
        return next(name for name in candidates if name not in taken)


DEFAULT = Workspace()


def folder_names(labels: Sequence[str]) -> list[str]:
    """A folder name for each label: valid on every system, and distinct whatever the case."""
    names: dict[str, str] = {}
    for label in labels:
        safe = sanitize_filename(label, replacement_text="_", platform="universal", max_len=200)
        name = stem = safe.lstrip(".") or "_"
        while name.casefold() in names:
            name = f"{stem} ({len(names)})" if name == stem else f"{name}_"
        names[name.casefold()] = name
    return list(names.values())
