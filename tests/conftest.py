import os
import shutil

import psutil
import pytest
from helpers import write_photos
from hypothesis import settings

import lab

os.environ["OMP_NUM_THREADS"] = "1"  # Two test workers share the cores; torch is not loaded yet.
os.environ["NUMBA_DISABLE_JIT"] = "1"  # UMAP would compile for minutes, to map a hundred points.
settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("DEFECT_LAB_HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.startswith("DEFECT_LAB_VISITOR")]:
        monkeypatch.delenv(name)
    return lab.Workspace(root=tmp_path / "home")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return write_photos(
        tmp_path_factory.mktemp("source"), {"Orange skin": 30, "Cracking": 14, "Pinholing": 7}
    )


@pytest.fixture(scope="session")
def stocked(tmp_path_factory, source):
    """A workspace with the dataset `paint` and the barely trained `fast` run `quick`."""
    workspace = lab.Workspace(root=tmp_path_factory.mktemp("stocked"))
    lab.import_dataset(source, "paint", workspace=workspace)
    lab.train("paint", "quick", size=32, steps=12, width=8, workspace=workspace)
    return workspace.home


@pytest.fixture
def paint(stocked, workspace):
    from lab.data.dataset import open_dataset

    shutil.copytree(stocked, workspace.home)
    return open_dataset("paint", workspace)


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, stocked):
    workspace = lab.Workspace(
        root=shutil.copytree(stocked, tmp_path_factory.mktemp("fitted") / "home")
    )
    lab.fit("paint", "sorter", workspace=workspace)
    return workspace.home


@pytest.fixture
def sorter(fitted, workspace):
    from lab.classifiers.saved import open_classifier

    shutil.copytree(fitted, workspace.home)
    return open_classifier("sorter", workspace)


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """No pretrained weights on disk, and no way to fetch them."""

    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    monkeypatch.setattr("lab.features.extractors._loaded", {})
    monkeypatch.delenv("DEFECT_LAB_WEIGHTS", raising=False)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    workspace = lab.Workspace(root=tmp_path_factory.mktemp("demo"))
    lab.install_demo(workspace=workspace)
    return workspace.demo


@pytest.fixture(scope="module")
def browser():
    from browser import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture
def no_job_outlives_its_test(workspace):
    from lab.jobs.queue import all_jobs, queue_folder

    yield
    for job in all_jobs(queue_folder(workspace)):
        if job.is_active:
            psutil.Process(job.record.pid).kill()


@pytest.fixture(scope="session", autouse=True)
def few_grafts():
    """Each costs a scan."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lab.classifiers.synthesis.GRAFTS_A_CLASS", 9)
        yield
