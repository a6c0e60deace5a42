"""The names behind class numbers. Each export has its own, so a label file takes the nearest."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import yaml

from lab.data.layouts.contents import Contents, closeness
from lab.errors import LabError

LIST_STEMS = {"classes", "labels", "class_names", "classnames", "names", "predefined_classes"}


@dataclass(frozen=True)
class Names:
    file: PurePosixPath
    by_number: dict[int, str]
    settings: dict[str, Any] = field(default_factory=dict)  # the rest of a data.yaml


class NameFiles:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents

    @cached_property
    def all(self) -> list[Names]:
        found = [self._yaml(name) for name in self.contents.unused(".yaml", ".yml")]
        found += map(self._list, filter(self._is_list, self.contents.unused()))
        return [names for names in found if names]

    def nearest(self, file: PurePosixPath, rivals: set[PurePosixPath]) -> Names | None:
        """Names above `file`, or else names that lie above none of the folders `rivals`."""
        candidates = [names for names in self.all if file.is_relative_to(names.file.parent)] or [
            names
            for names in self.all
            if not any(folder.is_relative_to(names.file.parent) for folder in rivals)
        ]
        best = max((closeness(names.file, file) for names in candidates), default=0)
        nearest = [names for names in candidates if closeness(names.file, file) == best]
        for other in nearest[1:]:
            shared = nearest[0].by_number.keys() & other.by_number.keys()
            if any(nearest[0].by_number[number] != other.by_number[number] for number in shared):
                raise LabError(
                    f"{nearest[0].file} and {other.file} name the classes of {file} differently. "
                    "Remove the one that does not apply."
                )
        self.contents.used.update(names.file for names in nearest)
        return next(iter(nearest), None)

    def _is_list(self, name: PurePosixPath) -> bool:
        if name.suffix.lower() in (".names", ".labels"):
            return True
        if name.suffix.lower() != ".txt" or name.stem.casefold().lstrip("_") not in LIST_STEMS:
            return False
        # labels.txt may instead be a table of photos.
        words = " ".join(self.contents.lines(name)[:20]).replace(",", " ").replace(";", " ").split()
        return not any(self.contents.matches(word, name) for word in words if "." in word)

    def _list(self, name: PurePosixPath) -> Names:
        lines = self.contents.lines(name)
        numbered = [line.replace(":", " ", 1).split(maxsplit=1) for line in lines]
        if all(len(pair) == 2 and pair[0].isdecimal() for pair in numbered):  # 0 rust
            return Names(name, {int(number): label for number, label in numbered})
        return Names(name, dict(enumerate(line for line in lines if line != "__ignore__")))

    def _yaml(self, name: PurePosixPath) -> Names | None:
        text = self.contents.text(name)
        malformed = LabError(
            f"The class names in {name} cannot be read. Write them as `names: [rust, dent]`, or "
            "under `names:` as lines such as `0: rust`."
        )
        try:  # BaseLoader keeps a class called "no" or "1.0" as text.
            settings = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            if "names" in text:
                raise malformed from error
            return None
        if not isinstance(settings, dict) or "names" not in settings:
            if "names" in text and name.stem in ("data", "dataset"):
                raise malformed
            return None
        names = settings["names"]
        if isinstance(names, str):
            file = name.parent / PurePosixPath(names.replace("\\", "/")).name
            if file not in self.contents.others:
                raise malformed
            self.contents.used.add(file)
            return Names(name, self._list(file).by_number, settings)
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if not all(
            str(key).isdecimal() and isinstance(label, str) and label for key, label in pairs
        ):
            raise malformed
        return Names(name, {int(key): label for key, label in pairs}, settings)
