"""An item is a dataset, run, comparison or classifier: a folder with an id that is never reused."""

import re
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field

from lab.storage import Record, fingerprint

Kind = Literal["dataset", "run", "comparison", "classifier"]
KINDS: tuple[Kind, ...] = get_args(Kind)
RESULT_KINDS = KINDS[1:]
ITEM_FILE = "item.json"
PUBLISHED = "published"  # An empty file of this name shows its folder to visitors.


class Identity(Record):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    dataset: str = ""  # the id of the dataset that a result came from
    created: float = Field(default_factory=time.time)


@dataclass(frozen=True)
class Item:
    kind: Kind
    folder: Path
    id: str
    dataset: str
    created: float

    @classmethod
    def at(cls, folder: Path, kind: Kind) -> Self:
        """One whose identity is damaged still gets an id, so that it can be listed and deleted."""
        known = Identity.cached(folder / ITEM_FILE) or Identity(id=fingerprint([folder]), created=0)
        return cls(kind, folder, known.id, known.dataset, known.created)

    @property
    def name(self) -> str:
        """A label. After a deletion, another item may carry it."""
        return self.folder.name

    @property
    def home(self) -> Path:
        """The workspace that holds it."""
        return self.folder.parents[1]

    @property
    def is_published(self) -> bool:
        return (self.folder / PUBLISHED).exists()

    def __str__(self) -> str:
        return f"{self.kind} '{self.name}'"


def item_folders(home: Path, kind: Kind) -> list[Path]:
    found = home.glob(f"{kind}s/[!.]*")
    return sorted(folder for folder in found if folder.is_dir())


def looks_like_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{16}", text) is not None
