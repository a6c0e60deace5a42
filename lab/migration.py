"""From format 1 to format 2. No other code knows format 1.

Every new file is first written into a journal, which one rename commits. A kill before that leaves
format 1 untouched. After it, whoever opens the workspace next moves the remaining files into place.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from lab.items import ITEM_FILE, KINDS, Identity, Item, Kind, item_folders
from lab.storage import fingerprint, new_folder, patiently, write_bytes

Json = dict[str, Any]
JOURNAL = ".upgrade"
DAMAGED = (OSError, ValueError, KeyError, TypeError, IndexError)
NO_ORIGINALS = (
    "An earlier version imported these photos, and kept only crops or copies of at most 432² "
    "pixels. Import them again to have them at full size."
)
CLASSICAL_COMPONENTS = 128


def upgrade(homes: list[Path]) -> None:
    """Each workspace in turn. Its results may come from the datasets of those before it."""
    for number, home in enumerate(homes):
        if not (home / JOURNAL).exists() and not _without_identity(home):
            continue
        with FileLock(home / ".locks" / "upgrade"):
            _apply(home)
            if old := _without_identity(home):
                with new_folder(home / JOURNAL) as journal:
                    Upgrade(homes[: number + 1], journal).stage(old)
                _apply(home)


def _without_identity(home: Path) -> list[tuple[Kind, Path]]:
    folders = ((kind, folder) for kind in KINDS for folder in item_folders(home, kind))
    return [(kind, folder) for kind, folder in folders if not (folder / ITEM_FILE).exists()]


def _apply(home: Path) -> None:
    """An item counts as upgraded once it has its identity, so those go last."""
    files = sorted((home / JOURNAL).glob("*/*/*"), key=lambda file: file.name == ITEM_FILE)
    for file in files:
        patiently(file.replace, home / file.relative_to(home / JOURNAL))
    shutil.rmtree(home / JOURNAL, ignore_errors=True)


def _read(file: Path) -> Json:
    return json.loads(file.read_bytes())


@dataclass(frozen=True)
class Candidate:
    """A dataset that a result may have come from. Format 1 recorded only a name."""

    id: str
    folder: Path
    record: Json  # in format 2

    def holds(self, files: list[str]) -> bool:
        return not set(files).isdisjoint(self.record["marks"]["file"])

    def was_compared(self, comparison: Json, written: float) -> bool:
        """It had that revision once, or else it existed then and has had those classes."""
        history, marks = self.record["history"], self.record["marks"]
        for count in range(len(history) + 1):
            table = _table(marks | self.record["photos"], history[:count])
            columns = (table[name][~table.excluded].tolist() for name in ("file", "label", "split"))
            if fingerprint(*columns) == comparison["revision"]:
                return True
        labels = {*marks["label"], *(change["label"] for change in history)}
        imported = min(file.stat().st_mtime for file in self.folder.glob("photos/*"))
        return imported <= written and set(comparison["classes"]) <= labels


class Upgrade:
    def __init__(self, homes: list[Path], journal: Path) -> None:
        self.homes, self.journal = homes, journal
        self.identities: dict[Path, Identity] = {}

    def stage(self, old: list[tuple[Kind, Path]]) -> None:
        """A damaged item only gets an identity, with which it can be listed and deleted."""
        for kind, folder in old:  # Datasets come first, then runs.
            file, files = folder / f"{kind}.json", {}
            created = (file if file.exists() else folder).stat().st_mtime
            self.identities[folder] = identity = Identity(created=created)
            with suppress(*DAMAGED):
                if (record := _read(file))["version"] == 1:
                    files = getattr(self, f"_{kind}")(record, folder)
            for name, content in (files | {ITEM_FILE: identity.model_dump_json().encode()}).items():
                write_bytes(self._staged(folder) / name, content)

    def _staged(self, folder: Path) -> Path:
        return self.journal / folder.parent.name / folder.name

    def _namesakes(self, kind: Kind, name: str) -> Iterator[tuple[str, Path]]:
        for home in reversed(self.homes):
            for folder in item_folders(home, kind):
                if folder.name == name:
                    yield (self.identities.get(folder) or Item.at(folder, kind)).id, folder

    def _candidates(self, result: Json) -> Iterator[Candidate]:
        for number, folder in self._namesakes("dataset", result["dataset"]):
            with suppress(*DAMAGED):
                place = self._staged(folder) if folder in self.identities else folder
                yield Candidate(number, folder, _read(place / "dataset.json"))

    def _link(self, folder: Path, found: Iterator[Candidate]) -> None:
        """With no dataset found, a fresh id stands for the one that is gone."""
        self.identities[folder].dataset = next((dataset.id for dataset in found), Identity().id)

    def _dataset(self, record: Json, folder: Path) -> dict[str, bytes]:
        return {"dataset.json": json.dumps(_dataset_record(record)).encode()}

    def _run(self, record: Json, folder: Path) -> dict[str, bytes]:
        if record["dataset"]:  # An imported run never had one.
            seen = _read(folder / "photos.json")["files"]
            self._link(folder, (found for found in self._candidates(record) if found.holds(seen)))
        return {}

    def _classifier(self, record: Json, folder: Path) -> dict[str, bytes]:
        seen = record["reference_files"]
        self._link(folder, (found for found in self._candidates(record) if found.holds(seen)))
        return _with_components(folder / record["weights"])

    def _comparison(self, record: Json, folder: Path) -> dict[str, bytes]:
        written = self.identities[folder].created
        self._link(folder, (d for d in self._candidates(record) if d.was_compared(record, written)))
        ids, steps = {}, {}
        for model, name in record["runs"].items():
            ids[name], run = next(self._namesakes("run", name), (Identity().id, None))
            steps[model] = 0
            with suppress(*DAMAGED):
                steps[model] = _read(run / "run.json")["steps"] if run else 0
        record["settings"]["runs"] = [
            ids[name] for name in record["settings"]["runs"] if name in ids
        ]
        runs = {model: ids[name] for model, name in record["runs"].items()}
        changes = {"version": 2, "runs": runs, "run_steps": steps, "parts": []}
        return {"comparison.json": json.dumps(record | changes).encode()}


def _table(columns: Json, history: list[Json]) -> Any:
    """Format 1's reading: edits in order, then a specimen moved for each untrained class."""
    import pandas as pd

    table = pd.DataFrame({name: columns[name] for name in ("file", "label", "split", "group")})
    table["excluded"] = False
    for change in history:
        if change["action"] == "exclude":
            table.loc[change["rows"], "excluded"] = True
        elif change["action"] != "add":
            table.loc[change["rows"], "label"] = change["label"]
    for label in sorted(table.label[~table.excluded].unique()):
        rows = (table.label == label) & ~table.excluded
        if not (table.split[rows] == "train").any():
            table.loc[table.group == table.group[rows].iloc[0], "split"] = "train"
    return table


def _dataset_record(old: Json) -> Json:
    """Each stored copy becomes an original with one mark, and its row number becomes their id."""
    columns, edits = old.pop("columns"), old.pop("edits")
    count, history, labels = len(columns["file"]), [], list(columns["label"])
    for number, edit in enumerate(edits, count):
        rows = edit["rows"]
        if edit["action"] == "rename":
            rows = [row for row in range(edit["upto"]) if labels[row] == edit["old"]]
        for row in rows if edit["action"] != "exclude" else ():
            labels[row] = edit["label"]
        kept = {name: edit[name] for name in ("action", "old", "label")}
        history.append(kept | {"id": number, "rows": rows})
    table, ids = _table(columns, history), list(range(count))
    photos = {name: columns[name] for name in ("source", "width", "height", "specimen", "group")}
    photos |= {
        "id": ids,
        "original": columns["file"],
        "view": columns["file"],
        "taken": [None] * count,
    }
    photos |= dict.fromkeys(("link", "clip"), [""] * count)
    names = ("label", "file", "copy_set", "sharpness", "contrast", "suggestion")
    marks = {name: columns[name] for name in names} | {"id": ids, "photo": ids}
    marks |= {"box": [None] * count, "mask": [""] * count, "author": ["source"] * count}
    return old | {
        "version": 2,
        "photos": photos | {"split": table.split.tolist()},
        "marks": marks,
        "history": history,
        "next_id": count + len(history),
        "remarks": [] if old["simulated"] else [NO_ORIGINALS],
    }


def _with_components(file: Path) -> dict[str, bytes]:
    """A scikit-learn classifier is refitted on loading, so it keeps the count that it had."""
    import numpy as np
    import safetensors.numpy

    with suppress(safetensors.SafetensorError), safetensors.safe_open(file, "numpy") as opened:
        if "model/features" in opened.keys():  # noqa: SIM118 - it is no dict
            state = safetensors.numpy.load_file(file)
            count = min(CLASSICAL_COMPONENTS, *state["model/features"].shape)
            return {
                file.name: safetensors.numpy.save(state | {"model/components": np.array(count)})
            }
    return {}
