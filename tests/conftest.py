import os
import shutil

import psutil
import pytest
from filelock import FileLock
from helpers import write_photos
from hypothesis import settings

import lab

os.environ["OMP_NUM_THREADS"] = "1"  # The test workers share the cores; torch is not loaded yet.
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
def once(tmp_path_factory, worker_id):
    """A folder that `fill` fills in whichever worker asks first."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)
                fill(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def source(once):
    counts = {"Orange skin": 30, "Cracking": 14, "Pinholing": 7}
    return once("source", lambda folder: write_photos(folder, counts))


@pytest.fixture(scope="session")
def stocked(once, source):
    """A workspace with the dataset `paint` and the barely trained `fast` run `quick`."""

    def fill(home):
        workspace = lab.Workspace(root=home)
        lab.import_dataset(source, "paint", workspace=workspace)
        lab.train("paint", "quick", size=32, steps=12, width=8, workspace=workspace)

    return once("stocked", fill)


@pytest.fixture
def paint(stocked, workspace):
    from lab.data.dataset import open_dataset

    shutil.copytree(stocked, workspace.home)
    return open_dataset("paint", workspace)


@pytest.fixture(scope="session")
def fitted(once, stocked):
    def fill(home):
        with pytest.MonkeyPatch.context() as patch:  # As in a job, whose refit then has a cache.
            patch.setattr("lab.classifiers.auto.ORDINARY_PHOTOS", 51)
            lab.fit("paint", "sorter", workspace=lab.Workspace(root=shutil.copytree(stocked, home)))

    return once("fitted", fill)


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


@pytest.fixture
def short_fade(monkeypatch):
    """All losses of `fast` reach their full weight within a test's few steps."""
    monkeypatch.setattr("lab.generators.fast.model.FADE_STEPS", 2)


@pytest.fixture(scope="session")
def demo(once):
    return once("demo", lambda home: lab.install_demo(workspace=lab.Workspace(root=home))) / "demo"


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
def few_made_photos():
    """Each costs a pass through a pretrained network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lab.classifiers.synthesis.GRAFTS_A_CLASS", 9)
        patch.setattr("lab.locating.scenes.MIRRORED", 16)
        patch.setattr("lab.locating.flaws.FLAWED_PHOTOS", 30)
        patch.setattr("lab.locating.store.SURVEYED_TILES", 10)
        patch.setattr("lab.classifiers.auto.ORDINARY_PHOTOS", 10)
        patch.setattr("lab.evaluation.readiness.PHOTOS_A_CLASS", 6)
        patch.setattr("lab.evaluation.readiness.SAMPLES_A_CLASS", 4)
        yield
