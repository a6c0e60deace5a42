import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from helpers import put

import lab
from lab.data.limits import Limits


@pytest.fixture
def archive(tmp_path):
    images = put(tmp_path / "in", ["wrap/трещина/1.png", "wrap/rust/2.png"])
    return lambda kind: (Path(shutil.make_archive(tmp_path / "set", kind, tmp_path / "in")), images)


def assert_nothing_left(workspace):
    assert not [
        path for path in workspace.home.rglob("*") if path.is_file() and path.stat().st_size
    ]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archives_import_like_folders(archive, kind):
    file, images = archive(kind)
    dataset = lab.import_dataset(file, "set")
    assert dataset.classes == ("rust", "трещина")
    for stored in dataset.stored(dataset.table):
        assert stored.view().tobytes() == images[stored.source].tobytes()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize(
    ("kept", "message"), [(0, "is empty"), (0.3, "cut short"), (0.6, "cut short")]
)
def test_cut_archives_are_refused(archive, workspace, kind, kept, message):
    file, _ = archive(kind)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(lab.LabError, match=message):
        lab.import_dataset(file, "set")
    assert_nothing_left(workspace)


def test_a_zip_without_photos(tmp_path):
    zipfile.ZipFile(tmp_path / "none.zip", "w").close()
    with pytest.raises(lab.LabError, match="No photos"):
        lab.import_dataset(tmp_path / "none.zip", "set")


@pytest.mark.parametrize("limit", [{"files": 1}, {"member_bytes": 100}, {"unpacked_bytes": 12_000}])
def test_limits(archive, workspace, limit):
    with pytest.raises(lab.LabError, match="the limit of"):
        lab.import_dataset(archive("zip")[0], "set", limits=Limits(**limit))
    assert_nothing_left(workspace)


def test_a_huge_member_is_refused_from_its_header(tmp_path):
    header = tarfile.TarInfo("a/big.png")
    header.size = 5 * 2**30
    (tmp_path / "big.tar").write_bytes(header.tobuf() + bytes(1024))
    with pytest.raises(lab.LabError, match="1,024 MB a file"):
        lab.import_dataset(tmp_path / "big.tar", "set")


@pytest.mark.parametrize(
    "name", ["../../evil.png", "/tmp/evil.png", "C:\\evil.png", "a\\..\\..\\evil.png"]
)
def test_paths_cannot_leave_the_archive(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "evil.zip", "w") as evil:
        evil.writestr(name, b"x")
    with pytest.raises(lab.LabError, match="leads outside"):
        lab.import_dataset(tmp_path / "evil.zip", "set")


def test_links_in_a_tar_are_not_followed(tmp_path):
    put(tmp_path / "in", ["a/1.png", "secret.png"])
    with tarfile.open(tmp_path / "set.tar", "w") as tar:
        tar.add(tmp_path / "in/a", "a")
        link = tarfile.TarInfo("a/link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "in/secret.png")
        tar.addfile(link, io.BytesIO())
    assert lab.import_dataset(tmp_path / "set.tar", "set").table.source.tolist() == ["a/1.png"]


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden", "CON"])
def test_names_stay_inside_the_workspace(source, name):
    with pytest.raises(lab.LabError, match="cannot name a dataset"):
        lab.import_dataset(source, name)


def test_a_failure_midway_leaves_nothing_and_originals_stay(source, workspace, monkeypatch):
    before = {path: path.read_bytes() for path in source.rglob("*.png")}
    monkeypatch.setattr("lab.data.intake.first_split", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        lab.import_dataset(source, "set")
    assert_nothing_left(workspace)
    assert {path: path.read_bytes() for path in source.rglob("*") if path.is_file()} == before
