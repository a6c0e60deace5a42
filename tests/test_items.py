"""Ids, the trash, and work that overlaps."""

import shutil
import threading
import time

import pytest
from helpers import command, put

import lab
from lab import progress
from lab.data.dataset import dataset_behind, open_dataset
from lab.sharing import visitor_workspace

QUICK = {"augmenters": ["none"], "classifiers": ["knn"], "maps": False}


@pytest.fixture
def others(tmp_path):
    put(tmp_path / "others", [f"{label}/{n}.png" for label in ("dent", "rust") for n in range(4)])
    return tmp_path / "others"


def meanwhile(work, other):
    """Run `other` in a thread of its own at the first report of `work`. Returns what it raised."""
    raised = []

    def attempt():
        try:
            other()
        except lab.LabError as error:
            raised.append(str(error))

    def listen(*_):
        if not thread.ident:
            thread.start(), thread.join()

    thread = threading.Thread(target=attempt)
    with progress.listening(listen):
        work()
    return raised


def test_deleting_lists_dependants_and_can_be_undone(sorter, workspace):
    before = open_dataset("paint", workspace)
    assert "run 'quick', classifier 'sorter'" in command("delete", "dataset", "paint")
    assert "dataset 'paint', 7 days left" in command("trash")
    assert "sorter (its dataset is gone)" in command("list")
    assert "in the trash" in command("fit", "paint", "--name", "x", fails=True)
    command("restore", "dataset", "paint")
    assert dataset_behind(sorter.item, workspace).table.equals(before.table)
    command("delete", "run", "quick")
    assert "Destroyed 1 item" in command("trash", "--empty")
    assert "holds no run" in command("restore", "run", "quick", fails=True)
    assert not list(workspace.home.glob("trash/*"))


def test_the_trash_keeps_things_for_a_week(paint, workspace, monkeypatch):
    lab.delete("run", "quick")
    now = time.time()
    for days, kept in ((6.9, 1), (7.1, 0)):
        monkeypatch.setattr("time.time", lambda days=days: now + days * 24 * 3600)
        workspace.trash.expire()
        assert len(workspace.trash.contents()) == kept


def test_a_namesake_inherits_nothing(sorter, workspace, others):
    old, visitor = open_dataset("paint", workspace), visitor_workspace(workspace, "ann")
    compared = lab.compare("paint", **QUICK)
    for kind, name in (("dataset", "paint"), ("comparison", compared.name)):
        lab.publish(kind, name)
    assert dataset_behind(compared.item, visitor)
    lab.delete("dataset", "paint")
    new = lab.import_dataset(others, "paint")
    lab.publish("dataset", "paint")
    for reader in (workspace, visitor):
        assert not any(dataset_behind(item, reader) for item in reader.all_items())
    with pytest.raises(lab.LabError, match="in the trash"):
        lab.delete("dataset", old.id)
    with pytest.raises(lab.LabError, match="its dataset is not here"):
        lab.save_cell(compared.name, "none", "knn", "kept")

    assert lab.fit("paint", "sorter", replace=True).item.dataset == new.id
    assert lab.restore("dataset", old.id).name == "paint-2"
    restored = lab.restore("classifier", sorter.item.id)
    assert dataset_behind(restored, workspace).classes == old.classes


def test_a_refit_of_a_classifier_that_has_gone_makes_no_new_one(sorter, workspace):
    lab.delete("classifier", "sorter"), lab.empty_trash()
    with pytest.raises(lab.LabError, match="not here"):
        lab.fit("paint", sorter.item.id, replace=True)
    assert workspace.names("classifier") == []


def test_a_folder_copied_by_hand_is_another_item(paint, workspace):
    shutil.copytree(workspace.path("run", "quick"), workspace.path("run", "spare"))
    lab.delete("run", workspace.find("run", "spare").id)
    assert workspace.names("run") == ["quick"]


def test_two_imports_under_one_name(source, others, workspace):
    [refusal] = meanwhile(
        lambda: lab.import_dataset(source, "steel"), lambda: lab.import_dataset(others, "steel")
    )
    assert "is being made" in refusal
    assert len(open_dataset("steel", workspace).part().pixels(8)) == 51


def test_nothing_is_deleted_or_undone_under_a_job(sorter, workspace, others):
    lab.add_photos(others, "paint")
    for other in (
        lambda: lab.delete("dataset", "paint"),
        lambda: lab.delete("classifier", "sorter"),
        lambda: lab.undo_edit("paint"),
    ):
        [refusal] = meanwhile(lambda: lab.fit("paint", "sorter", replace=True), other)
        assert "in use" in refusal
    lab.delete("dataset", "paint")
    assert workspace.names("dataset") == []
