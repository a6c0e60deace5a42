"""Where datasets, runs, comparisons and classifiers live."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from pathvalidate import is_valid_filename, sanitize_filename
from platformdirs import user_data_path

from lab.errors import LabError
from lab.items import ITEM_FILE, KINDS, Identity, Item, Kind, item_folders, looks_like_id
from lab.locks import claim
from lab.migration import upgrade
from lab.storage import Settings, fingerprint, new_folder
from lab.trash import Trash

MAX_NAME_LENGTH = 80


class Workspace(Settings):
    """Wherever an item is asked for by name, its id serves too, and never means a namesake."""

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

    @property
    def trash(self) -> Trash:
        return Trash(self.home)

    def path(self, kind: Kind, name: str) -> Path:
        """The place in this workspace for `name`, whether or not it exists."""
        valid = is_valid_filename(name, platform="universal") and not name.startswith(".")
        if not valid or len(name) > MAX_NAME_LENGTH:
            raise LabError(
                f"'{name}' cannot name a {kind}. Use up to {MAX_NAME_LENGTH} characters, "
                'none of / \\ : * ? " < > | and no leading dot.'
            )
        return self.home / f"{kind}s" / name

    def items(self, kind: Kind, dataset: str | None = None) -> list[Item]:
        """All, or the results of the dataset with that id: own, published, then the demo's.

        Within each, the newest comes first.
        """
        homes = list(filter(None, [self.demo, self.host, self.home]))
        found: dict[str, Item] = {}
        for home in homes:
            folders = item_folders(home, kind)
            if not all((folder / ITEM_FILE).exists() for folder in folders):
                upgrade(homes)
            for item in sorted((Item.at(f, kind) for f in folders), key=lambda item: item.created):
                if item.id in found:  # a folder that was copied by hand
                    item = replace(item, id=fingerprint([item.folder]))
                if home != self.host or item.is_published:
                    found[item.id] = item
        return [item for item in reversed(found.values()) if dataset in (None, item.dataset)]

    def all_items(self) -> list[Item]:
        return [item for kind in KINDS for item in self.items(kind)]

    def with_id(self, item_id: str) -> Item | None:
        return next((item for item in self.all_items() if item.id == item_id), None)

    def names(self, kind: Kind) -> list[str]:
        return list(dict.fromkeys(item.name for item in self.items(kind)))

    def get(self, kind: Kind, name: str) -> Item | None:
        matches = [item for item in self.items(kind) if name in (item.id, item.name)]
        return min(matches, key=lambda item: item.id != name, default=None)

    def find(self, kind: Kind, name: str) -> Item:
        if item := self.get(kind, name):
            return item
        if deleted := self.trash.get(kind, name):
            raise LabError(f"The {deleted} is in the trash. Restore it to use it.")
        if looks_like_id(name):
            raise LabError(f"That {kind} is not here. It was deleted, or is not published.")
        names = self.names(kind)
        known = f"Choose from: {', '.join(names)}." if names else "There are none yet."
        raise LabError(f"There is no {kind} named '{name}'. {known}")

    def open(self, kind: Kind, name: str) -> Item:
        """Find it, and keep it from being deleted until the present workflow ends."""
        claim(item := self.find(kind, name))
        return item

    def owns(self, item: Item | None) -> bool:
        return item is not None and item.home == self.home

    def writable(self, kind: Kind, name: str) -> Item:
        if not self.owns(item := self.open(kind, name)):
            raise LabError(f"The {item} is read-only.")
        return item

    def vacant(self, kind: Kind, name: str) -> Path:
        path = self.path(kind, name)
        if looks_like_id(name):  # Work on an item that has gone must not make a new one.
            self.find(kind, name)
        if path.exists() or self.get(kind, name):
            raise LabError(f"A {kind} named '{name}' exists. Choose another name or delete it.")
        return path

    @contextmanager
    def reserving(self, kind: Kind, name: str) -> Iterator[Path]:
        """A vacant place that no other process can take while the block runs."""
        self.vacant(kind, name)
        lock = FileLock(self.home / ".locks" / f"{kind}-{fingerprint([name.casefold()])}")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise LabError(f"A {kind} named '{name}' is being made. Choose another name.") from None
        try:
            yield self.vacant(kind, name)
        finally:
            lock.release()

    @contextmanager
    def creating(self, kind: Kind, name: str, dataset: str = "") -> Iterator[Path]:
        """Fill the folder of a new item, which appears whole or not at all."""
        with self.reserving(kind, name) as path, new_folder(path) as folder:
            Identity(dataset=dataset).write(folder / ITEM_FILE)
            yield folder

    def unused_name(self, kind: Kind, stem: str) -> str:
        taken, stem = self.names(kind), folder_names([stem])[0][: MAX_NAME_LENGTH - 8]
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
