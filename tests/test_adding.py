"""Adding photos keeps corrections and the split, and can be undone."""

import errno
import shutil

import pytest
from helpers import command, put, read_csv, texture, write_photos
from PIL import Image

import lab
from lab.data.dataset import open_dataset
from lab.evaluation import prose


def files_of(dataset):
    return sorted(file for name in ("photos", "views") for file in dataset.folder.glob(f"{name}/*"))


def test_a_folder_added_again_brings_only_its_new_photo(paint, source, tmp_path):
    lab.edit_dataset("paint", lab.Edit(action="exclude", rows=[0, 20]))
    lab.edit_dataset("paint", lab.Edit(action="relabel", rows=[1], label="Pinholing"))
    edited = lab.edit_dataset("paint", lab.Edit(action="rename", old="Cracking", label="Crack"))
    files = files_of(edited)
    put(shutil.copytree(source, tmp_path / "again"), ["Cracking/new.png"])
    grown = lab.add_photos(tmp_path / "again", "paint")
    assert (grown.record.intake.photos, grown.record.intake.known) == (1, 51)
    assert grown.table.label.tolist() == [*edited.table.label, "Crack"]
    assert "Nothing was added; 52 already" in command("add", tmp_path / "again", "paint")

    undone = lab.undo_edit("paint")
    assert (undone.revision, files_of(undone)) == (edited.revision, files)
    assert lab.undo_edit("paint").classes == paint.classes


def test_a_repeated_or_stale_edit_is_harmless(paint):
    exclusion = lab.Edit(action="exclude", rows=[3])
    [latest] = [lab.edit_dataset("paint", exclusion) for _ in range(2)][-1].record.history
    with pytest.raises(lab.LabError, match="has changed since"):
        merge = lab.Edit(action="rename", old="Cracking", label="Pinholing")
        lab.edit_dataset("paint", merge, revision=paint.revision)
    lab.edit_dataset("paint", lab.Edit(action="exclude", rows=[4]))
    with pytest.raises(lab.LabError, match="has changed since"):
        lab.undo_edit("paint", change=latest.id)


def test_a_new_class_on_a_held_out_specimen_moves_nothing(paint, source, tmp_path):
    held_out = paint.table[paint.table.split == "test"].iloc[0]
    Image.open(source / held_out.source).transpose(0).save(tmp_path / "mirror.png")
    grown = lab.add_photos(tmp_path / "mirror.png", "paint", label="Blister")
    assert grown.table.split.tolist() == [*paint.table.split, "test"]
    assert "No training photo" in " ".join(grown.notes())

    options = {"augmenters": ["smote", "fast"], "classifiers": ["knn"], "runs": ["quick"]}
    compared = lab.compare("paint", **options)
    assert not compared.failures and "Blister" in prose.caveats(compared)[0]
    lab.rebalance("paint", "geometric", tmp_path / "out")
    rows = read_csv(tmp_path / "out/manifest.csv")
    assert [row["split"] for row in rows if row["label"] == "Blister"] == ["test"]
    assert "Blister" not in lab.train("paint", "new", size=32, steps=1, width=8).record.classes
    assert lab.resplit("paint").counts.train.Blister == 1


def test_added_split_folders_are_followed_where_no_specimen_forbids_it(paint, source, tmp_path):
    names = [f"{part}/Cracking/{n}.png" for part in ("train", "test") for n in range(4)]
    for batch, part in enumerate(("train", "test"), 20):
        write_photos(tmp_path / "more" / part, {"Cracking": 4}, batch)
    trained = paint.table[paint.table.split == "train"].iloc[0]
    Image.open(source / trained.source).transpose(0).save(tmp_path / "more/test/Cracking/twin.png")
    grown = lab.add_photos(tmp_path / "more", "paint")
    parts = grown.table.set_index("source").split
    assert [parts[name] for name in names] == ["train"] * 4 + ["test"] * 4
    assert parts["test/Cracking/twin.png"] == "train"
    assert "1 photo could not go where your own split says" in str(grown.record.intake)


def test_a_new_box_joins_its_photo_and_a_nudged_one_is_known(tmp_path):
    def write(*lines):
        (tmp_path / "in/p.txt").write_text("\n".join(lines))

    put(tmp_path / "in", ["p.png"])
    write("0 0.3 0.3 0.3 0.3")
    lab.import_dataset(tmp_path / "in", "set")
    write("0 0.32 0.3 0.3 0.3", "1 0.8 0.8 0.2 0.2")
    table = lab.add_photos(tmp_path / "in", "set").table
    assert (table.label.tolist(), table.photo.nunique()) == (["0", "1"], 1)


def test_an_add_on_a_full_disk_leaves_nothing(paint, workspace, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    files = files_of(paint)
    texture(0, (600, 500)).save(tmp_path / "large.png")
    monkeypatch.setattr("lab.storage.os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        lab.add_photos(tmp_path / "large.png", "paint", label="Cracking")
    assert (files_of(paint), open_dataset("paint", workspace).revision) == (files, paint.revision)
