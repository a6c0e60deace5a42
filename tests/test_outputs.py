"""What the lab writes outside its workspace."""

import pytest
from helpers import put, read_csv, write_photos

import lab
from lab.storage import new_folder


def test_paths_open_and_a_round_trip_keeps_names(tmp_path):
    classes = ["-", "'-", "=sum", "a;b", "two  spaces"]
    put(tmp_path / "in", [f"{label}/-1.png" for label in classes])
    lab.import_dataset(tmp_path / "in", "first")
    lab.rebalance("first", "none", out := tmp_path / "out")
    for row in read_csv(out / "manifest.csv"):
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row.values())
        assert (out / row["path"]).is_file() and (tmp_path / "in" / row["source"]).is_file()
    assert lab.import_dataset(out, "again").classes == tuple(sorted(classes))


def small_gan():
    """It exports in a fraction of the time that `fast` takes."""
    name = lab.Workspace().unused_name("run", "gan")
    return lab.train("paint", name, model="gan", size=32, steps=1, width=8).name


@pytest.mark.parametrize(
    ("file", "write"),
    [
        ("calls.csv", lambda out, photos: lab.predict("sorter", photos, out / "calls.csv")),
        ("run.safetensors", lambda out, _: lab.export_run("quick", out / "run.safetensors")),
        ("decoder.onnx", lambda out, _: lab.export_decoder(small_gan(), out / "decoder.onnx")),
        (
            "results.csv",
            lambda out, _: lab.compare(
                "paint", augmenters=["none"], classifiers=["knn"], maps=False, out=out
            ),
        ),
    ],
)
def test_an_output_replaces_only_the_labs_own_file(sorter, source, tmp_path, file, write):
    (out := tmp_path / "out").mkdir()
    (out / file).write_text("path,label\nmy own,work\n")
    with pytest.raises(lab.LabError, match="left alone"):
        write(out, source / "Pinholing")
    assert (out / file).read_text() == "path,label\nmy own,work\n"
    (out / file).unlink()
    write(out, source / "Pinholing")
    with (out / file).open("ab") as earlier:
        earlier.write(b"earlier")
    write(out, source / "Pinholing")
    assert not (out / file).read_bytes().endswith(b"earlier")


def test_two_writers_never_mix_in_one_folder(tmp_path):
    with pytest.raises(lab.LabError, match="not empty"), new_folder(tmp_path / "out") as slow:
        (slow / "slow").touch()
        with new_folder(tmp_path / "out") as quick:
            (quick / "quick").touch()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["quick"]


def test_damaged_caches_are_rebuilt(workspace, tmp_path):
    lab.import_dataset(write_photos(tmp_path / "in", {"Cracking": 6, "Pinholing": 5}), "paint")
    first = lab.fit("paint", "first").record
    options = {"augmenters": ["none"], "classifiers": ["knn"]}
    before = lab.compare("paint", **options)
    for pattern in ("features/*/*", "cells/*", "maps/*"):
        files = [file for file in workspace.home.rglob(pattern) if file.is_file()]
        assert files
        for file in files:
            file.write_bytes(file.read_bytes()[:100])
    after = lab.compare("paint", **options)
    assert after.results.macro_f1.tolist() == before.results.macro_f1.tolist()
    assert after.projection("none")
    again = lab.fit("paint", "again").record
    assert (again.truth, again.predicted) == (first.truth, first.predicted)
