"""Models, augmenters and classifiers by name."""

import importlib
import pkgutil

from lab.errors import LabError


class Registry[T]:
    """Finds what the modules of a package add to it, so a new entry is one new file."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind, self.package = kind, package
        self._entries: dict[str, T] = {}

    def add(self, name: str, entry: T) -> None:
        self._entries[name] = entry

    def names(self) -> list[str]:
        folders = importlib.import_module(self.package).__path__
        for module in pkgutil.walk_packages(folders, f"{self.package}."):
            importlib.import_module(module.name)
        return sorted(self._entries)

    def __getitem__(self, name: str) -> T:
        if name not in self._entries and name not in self.names():
            known = ", ".join(self.names())
            raise LabError(f"There is no {self.kind} named '{name}'. Choose from: {known}.")
        return self._entries[name]
