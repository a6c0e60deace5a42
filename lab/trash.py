"""Deleted items wait here for a week, out of every visitor's sight."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from lab.items import KINDS, Item
from lab.locks import guard, unclaimed
from lab.storage import patiently, remove_folder
from lab.wording import counted

KEPT_DAYS = 7


@dataclass(frozen=True)
class Deleted:
    item: Item  # at trash/<nanoseconds>-<kind>/<name>
    when: float

    @property
    def days_left(self) -> float:
        return KEPT_DAYS - (time.time() - self.when) / (24 * 3600)

    def __str__(self) -> str:
        return f"{self.item}, {counted(max(1, math.ceil(self.days_left)), 'day')} left"


class Trash:
    def __init__(self, home: Path) -> None:
        self.home = home

    def contents(self) -> list[Deleted]:
        """The latest first."""
        found = [
            Deleted(Item.at(folder, kind), int(folder.parent.name.partition("-")[0]) / 1e9)
            for kind in KINDS
            for folder in self.home.glob(f"trash/[0-9]*-{kind}/[!.]*")
            if folder.is_dir()
        ]
        return sorted(found, key=lambda deleted: -deleted.when)

    def get(self, kind: str, name_or_id: str) -> Item | None:
        items = (deleted.item for deleted in self.contents() if deleted.item.kind == kind)
        return next((item for item in items if name_or_id in (item.id, item.name)), None)

    def put(self, item: Item) -> None:
        with unclaimed(item):
            if Item.at(item.folder, item.kind).created != item.created:
                return  # Another process was quicker.
            (place := self.home / "trash" / f"{time.time_ns()}-{item.kind}").mkdir(parents=True)
            patiently(item.folder.rename, place / item.name)

    def take_out(self, item: Item, to: Path) -> None:
        to.parent.mkdir(exist_ok=True)
        with guard(self.home):
            patiently(item.folder.rename, to)
        remove_folder(item.folder.parent)

    def destroy(self, item: Item) -> None:
        remove_folder(item.folder.parent)

    def expire(self) -> None:
        for deleted in self.contents():
            if deleted.days_left <= 0:
                self.destroy(deleted.item)
