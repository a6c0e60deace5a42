import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath

import pytest
from helpers import ROOT, put, read_csv

import lab
from lab.data.dataset import open_dataset
from lab.evaluation import prose
from lab.evaluation.comparison import Comparison
from lab.workflows import xsdd
from lab.workflows.demo import DEMO


def test_the_demo_works_without_pretrained_weights(workspace, offline, tmp_path):
    lab.install_demo()
    counts = open_dataset(DEMO, workspace).counts.sum(axis=1)
    assert sorted(counts) == [3, 4, 8, 26, 71, 73, 77, 86, 108, 120, 759]
    lab.sample(DEMO, 1, tmp_path / "samples")
    lab.rebalance(
        DEMO,
        "fast",
        tmp_path / "balanced",
        run=DEMO,
        targets=lab.Targets(count=3, undersample=True),
    )
    assert (
        sum(row["split"] == "train" for row in read_csv(tmp_path / "balanced/manifest.csv")) == 33
    )
    lab.simulate_photos(tmp_path / "fresh", per_class=3)
    rows = lab.predict(DEMO, tmp_path / "fresh")
    assert sum(row["path"].startswith(row["label"]) for row in rows) >= 18
    comparison = Comparison(workspace.find("comparison", workspace.names("comparison")[0]).folder)
    untreated = comparison.by_class.query("augmenter == 'none' and classifier == 'dcnn'").set_index(
        "class"
    )
    assert (
        untreated.recall[counts.index[counts < 10]].mean() < 0.5 < untreated.recall["Orange skin"]
    )
    assert "simulated" in prose.method(comparison)
    assert sum(file.stat().st_size for file in (ROOT / "checkpoints").rglob("*")) < 10**7


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with an archive shaped like the repository's."""
    root = tmp_path / "repository"
    put(
        root,
        [
            "X-main/X-SDD/datas/red iron/1.png",
            "X-main/X-SDD/datas/scratch/2.png",
            "X-main/figures/plot.png",
        ],
    )
    photos = {PurePosixPath(path.as_posix()): path for path in root.glob("*/X-SDD/datas/*/*")}
    monkeypatch.setattr(xsdd, "CONTENT_HASH", xsdd.content_hash(photos))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setattr(xsdd, "URL", f"http://127.0.0.1:{server.server_port}/x.zip")
        yield root
        server.shutdown()


def test_fetching_xsdd_checks_the_photos(mirror, tmp_path, workspace):
    with pytest.raises(lab.LabError, match="could not be downloaded"):
        lab.fetch_xsdd()
    shutil.make_archive(tmp_path / "x", "zip", mirror)
    dataset = lab.fetch_xsdd()
    assert dataset.classes == ("red iron", "scratch")
    assert "Feng, Gao and Luo" in dataset.notes()[-1]
    shutil.copy(mirror / "X-main/figures/plot.png", mirror / "X-main/X-SDD/datas/scratch/2.png")
    shutil.make_archive(tmp_path / "x", "zip", mirror)
    with pytest.raises(lab.LabError, match="does not hold the expected"):
        lab.fetch_xsdd("again")
    assert workspace.names("dataset") == ["x-sdd"]
