"""Any order of adds, edits, undos, deletions and imports, against a plain model of the dataset."""

import shutil
import tempfile
from pathlib import Path

import pytest
from helpers import texture
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import lab
from lab.data.dataset import open_dataset
from lab.data.split import HELD_OUT

SPECIMENS, SHOTS = 12, 3
SHOT = st.tuples(st.integers(0, SPECIMENS - 1), st.integers(0, SHOTS - 1))
NAMES = st.sampled_from(["a", "b", "c", "d"])
FIRST = [(specimen, 0) for specimen in range(8)]
is_there = precondition(lambda self: not self.deleted)


def folder_of(shot):
    """The last shot of a specimen shows another defect."""
    return "c" if shot[1] == SHOTS - 1 else "ab"[shot[0] % 2]


def image_of(shot):
    return texture(shot[0]).transpose(shot[1] - 1) if shot[1] else texture(shot[0])


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.options = {"workspace": lab.Workspace(root=self.root / "home")}
        self.id = lab.import_dataset(self.write(FIRST), "set", split="50/25/25", **self.options).id
        self.labels = {shot: folder_of(shot) for shot in FIRST}
        self.excluded, self.renames, self.earlier, self.deleted = set(), [], [], False
        self.parts = self.rows().split.to_dict()

    def teardown(self):
        shutil.rmtree(self.root)

    def write(self, shots, part=""):
        folder = Path(tempfile.mkdtemp(dir=self.root))
        for shot in shots:
            (place := folder / part / folder_of(shot)).mkdir(parents=True, exist_ok=True)
            image_of(shot).save(place / f"{shot[0]}-{shot[1]}.png")
        return folder

    def rows(self):
        """By shot, with the id of its mark."""
        table = open_dataset(self.id, **self.options).all_rows
        shots = [tuple(map(int, Path(source).stem.split("-"))) for source in table.source]
        return table.assign(id=table.index, shot=shots).set_index("shot")

    def used(self):
        return sorted(set(self.labels) - self.excluded)

    def step(self):
        self.earlier.append((dict(self.labels), set(self.excluded), list(self.renames)))

    def edit(self, shots=(), **edit):
        ids = self.rows().id.to_dict()
        lab.edit_dataset(self.id, lab.Edit(rows=[ids[s] for s in shots], **edit), **self.options)

    @is_there
    @rule(
        shots=st.sets(SHOT, min_size=1, max_size=5),
        part=st.sampled_from(["", "", "train", "val", "test"]),
    )
    def add(self, shots, part):
        lab.add_photos(self.write(shots, part), self.id, **self.options)
        classes = {self.labels[shot] for shot in self.used()}
        if new := shots - set(self.labels):
            self.step()
        for shot in new:
            label = folder_of(shot)
            for old, renamed in self.renames if label not in classes else ():
                label = renamed if label == old else label
            self.labels[shot] = label

    @is_there
    @rule(pick=st.integers(0, 99))
    def exclude(self, pick):
        if len(used := self.used()) > 1:
            self.edit([shot := used[pick % len(used)]], action="exclude")
            self.step()
            self.excluded.add(shot)

    @is_there
    @rule(pick=st.integers(0, 99), label=NAMES)
    def relabel(self, pick, label):
        self.edit([shot := self.used()[pick % len(self.used())]], action="relabel", label=label)
        if self.labels[shot] != label:
            self.step()
            self.labels[shot] = label

    @is_there
    @rule(pick=st.integers(0, 99), label=NAMES)
    def rename(self, pick, label):
        old = self.labels[self.used()[pick % len(self.used())]]
        self.edit(action="rename", old=old, label=label)
        if old != label:
            self.step()
            self.renames.append((old, label))
            self.labels = {shot: label if was == old else was for shot, was in self.labels.items()}

    @precondition(lambda self: self.earlier and not self.deleted)
    @rule()
    def undo(self):
        lab.undo_edit(self.id, **self.options)
        self.labels, self.excluded, self.renames = self.earlier.pop()

    @is_there
    @rule(seed=st.integers(0, 9))
    def split_again(self, seed):
        lab.resplit(self.id, split="50/25/25", seed=seed, **self.options)
        self.parts = {}

    @is_there
    @rule()
    def delete(self):
        lab.delete("dataset", self.id, **self.options)
        self.deleted = True

    @precondition(lambda self: self.deleted)
    @rule(name_is_taken=st.booleans())
    def restore(self, name_is_taken):
        if name_is_taken:
            name = self.options["workspace"].trash.get("dataset", self.id).name
            namesake = lab.import_dataset(self.write(FIRST), name, **self.options)
            assert namesake.id != self.id and not namesake.record.history
        lab.restore("dataset", self.id, **self.options)
        self.deleted = False

    @is_there
    @invariant()
    def nothing_is_lost_and_nothing_has_moved(self):
        rows, dataset = self.rows(), open_dataset(self.id, **self.options)
        assert (len(rows), rows.label.to_dict()) == (len(self.labels), self.labels)
        assert set(rows.index[rows.excluded]) == self.excluded
        for shot, stored in zip(rows.index, dataset.stored(rows), strict=True):
            assert stored.full_size().tobytes() == image_of(shot).tobytes()
        assert len(list(dataset.folder.glob("photos/*"))) == len(rows)

        dealt = rows[rows.split != "left-out"]
        assert dealt.groupby([shot[0] for shot in dealt.index]).split.nunique().max() == 1
        parts = rows.split.to_dict()
        for shot in parts.keys() & self.parts.keys():
            if parts[shot] in HELD_OUT or self.parts[shot] in HELD_OUT:
                assert parts[shot] == self.parts[shot]
        self.parts = parts


@pytest.mark.usefixtures("offline")  # Re-shots are found without weights, and far sooner.
def test_no_order_of_steps_loses_or_moves_anything():
    quick = settings(
        max_examples=15, stateful_step_count=20, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(History, settings=quick)
