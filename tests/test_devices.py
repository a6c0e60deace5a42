"""Machines that the tests do not run on: GPUs, Macs and Windows."""

import re
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import PATIENCE, ROOT, command, free_port
from other_device import StrictDevice
from test_learning import one_of_each_kind, shapes
from torch.utils._python_dispatch import TorchDispatchMode

import lab
from lab import device
from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import FitInputs
from lab.extras import MODULES
from lab.generators import GENERATORS
from lab.generators.fast.critic import texture
from lab.generators.papers.family import evaluating
from lab.generators.sampling.sampler import Sampler
from lab.generators.settings import GeneratorSettings
from lab.generators.training import prepare
from lab.jobs.queue import JobStatus
from lab.tensors import read_tensors
from lab.training.engine import Engine
from lab.training.learner import Clock
from lab.training.loop import take_step
from lab.training.mps import PlainLayouts

TINY = {"size": 32, "width": 8, "batch_size": 4}


@pytest.fixture
def on_meta(monkeypatch):
    monkeypatch.setattr(device, "gpu_faults", lambda: {"meta": ""})
    monkeypatch.setattr("lab.features.extractors._loaded", {})
    adam = torch.optim.Adam
    monkeypatch.setattr("torch.optim.Adam", lambda *a, **k: adam(*a, **k | {"fused": False}))
    with StrictDevice() as mode:
        yield torch.device("meta")
    assert mode.operations


def steps_of_each_phase(model, engine):
    settings = GENERATORS[model].fitted_to(GeneratorSettings(model=model, **TINY), engine.device)
    generator, data = prepare(settings, shapes(0, 2), engine, 0)
    for clock in (Clock(), Clock(step=1, spent=0.5)):
        take_step(generator, engine, data, clock, 0)
    generator.refresh(data, clock)
    return generator


@pytest.mark.parametrize("model", GENERATORS.names())
def test_a_generator_keeps_to_its_device(on_meta, model):
    with evaluating(generator := steps_of_each_phase(model, Engine(on_meta))):
        images = Sampler(generator).sample(1, 2, 0)
        if generator.has_encoder:
            assert Sampler(generator).encode(images, [1, 1]).is_meta
    assert images.shape == (2, 32, 32, 3)


@pytest.mark.parametrize("name", [name for name in one_of_each_kind() if name != "auto"])
def test_a_classifier_keeps_to_its_device(on_meta, name):
    classifier = CLASSIFIERS[name](name, 3, "resnet18")
    classifier.fit(FitInputs(shapes(0, 2), steps=1, variation=lab.Geometric()))
    assert classifier.probabilities(shapes(1, 1)).shape == (3, 3)


def test_the_scanner_of_auto_and_its_locator_keeps_to_its_device(on_meta):
    from lab.features.extractors import extractor
    from lab.features.patches import PatchFeatures
    from lab.locating.eyes import PretrainedEye
    from lab.locating.scanner import Scanner, survey
    from lab.locating.tiles import Tiling

    eye, views = (
        PretrainedEye(extractor(PatchFeatures)),
        [(shapes(0, 1).photos[0].load(), Tiling())],
    )
    [scan] = Scanner(eye, survey(eye, views, whole=True)[0]).scan(views, whole=True)
    assert scan.cells.fine.is_cpu and scan.whole.is_cpu


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.rand(2, device=x.device, generator=torch.Generator()),
        lambda x: x.double(),
    ],
)
def test_the_stand_in_catches_a_planted_fault(on_meta, fault):
    with pytest.raises(AssertionError):
        fault(torch.ones(2, device=on_meta))


def test_one_sharp_pinhole_does_not_overflow_float16():
    features = torch.zeros(1, 2, 8, 8, dtype=torch.float16)
    features[..., 0, 0] = 300
    assert texture(features).isfinite().all()


@pytest.mark.parametrize("model", ["fast", "dccvae-acwgan-gp"])
def test_float16_trains(paint, monkeypatch, short_fade, model):
    monkeypatch.setattr("lab.training.engine.fast_dtype", lambda _: torch.float16)
    run = lab.train("paint", "half", model=model, steps=6, **TINY)
    assert all(weight.isfinite().all() for weight in read_tensors(run.weights).values())


@pytest.mark.parametrize("model", ["fast", "dccvae-acwgan-gp"])
def test_the_guard_for_mps_gives_pooling_and_batch_norm_plain_layouts(model):
    def unplain_gradients(guard):
        found = []

        class Watch(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                if re.search("(pool2d|batch_norm).*backward", str(func)):
                    found.extend(func for x in args[:2] if not x.is_contiguous())
                return func(*args, **kwargs or {})

        engine = Engine(torch.device("cpu"), tuned=False)
        engine.guard = guard or engine.guard
        with Watch():
            steps_of_each_phase(model, engine)
        return found

    assert unplain_gradients(None)
    assert not unplain_gradients(PlainLayouts)


def test_only_the_main_thread_gets_mps(monkeypatch):
    monkeypatch.setattr(device, "gpu_faults", lambda: {"mps": ""})
    this_thread = threading.current_thread()
    monkeypatch.setattr(threading, "main_thread", lambda: this_thread)
    assert device.pick_device().type == "mps"
    assert ThreadPoolExecutor().submit(device.pick_device).result().type == "cpu"


def test_a_card_that_cannot_compute_is_passed_over_with_the_reason(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    with monkeypatch.context() as patch:
        patch.setattr("torch.ones", too_old)
        faults = device.gpu_faults.__wrapped__.__wrapped__()
    monkeypatch.setattr(device, "gpu_faults", lambda: faults)
    assert device.pick_device().type == "cpu"
    assert "(CUDA error: no kernel image is available)" in device.unused_gpu_note()
    monkeypatch.setenv("DEFECT_LAB_DEVICE", "cuda")
    with pytest.raises(lab.LabError, match=r"failed a first test.*DEFECT_LAB_DEVICE"):
        device.pick_device()


def test_doctor_tests_the_device_and_names_an_idle_gpu(monkeypatch):
    monkeypatch.setattr(device, "gpu_faults", dict)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.version.cuda", None)
    said = command("doctor")
    assert said.count(" agrees with") == 3 and "Install a CUDA build" in said


def test_doctor_fails_on_wrong_gradients(monkeypatch, offline):
    monkeypatch.setattr(
        "lab.training.engine.autocast", lambda _, dtype: torch.autocast("cpu", enabled=False)
    )
    place = Engine.place

    def faulty(engine, module):
        place(engine, module)
        for weight in module.parameters() if engine.tuned else ():
            weight.register_hook(torch.randn_like)

    monkeypatch.setattr(Engine, "place", faulty)
    monkeypatch.setattr("lab.workflows.doctor._training_speed", lambda *_: "")
    said = command("doctor", fails=True)
    assert "DOES NOT agree" in said and "Prediction was not tested" in said


def test_workers_take_the_gpus_in_turn(tmp_path, monkeypatch):
    chosen = []
    monkeypatch.setattr(device, "gpu_faults", lambda: {"cuda": ""})
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.set_device", chosen.append)
    held = []  # as three processes would
    own_number = device._own_number.__wrapped__
    monkeypatch.setattr(
        device, "_own_number", lambda locks: held.append(own_number(locks)) or held[-1]
    )
    for _ in range(3):
        device.claim_own_gpu(tmp_path)
    assert chosen == [0, 1, 0]


def test_work_survives_windows_refusing_an_open_file(paint, tmp_path, monkeypatch):
    def refusing_once(original):
        refused = set()

        def method(path, *arguments):
            if (path, arguments) not in refused and (arguments or path.name == "status.json"):
                refused.add((path, arguments))
                raise PermissionError(13, "The file is being used by another process")
            return original(path, *arguments)

        return method

    monkeypatch.setattr("lab.storage.PATIENCE_SECONDS", 10)
    for name in ("replace", "rename", "read_bytes"):
        monkeypatch.setattr(Path, name, refusing_once(getattr(Path, name)))
    JobStatus(text="Going").write(tmp_path / "status.json")
    assert JobStatus.read(tmp_path / "status.json").text == "Going"
    assert lab.train("paint", "run", steps=1, **TINY).record.finished
    lab.sample("run", 1, tmp_path / "out", raw=True)
    lab.delete("run", "run")
    assert lab.restore("run", "run").name == "run"


def test_the_documented_torchrun_line(paint, workspace, monkeypatch):
    [line] = re.findall("^torchrun (.*)", (ROOT / "docs/commands.md").read_text("utf-8"), re.M)
    words = shlex.split(line.replace("hull", "paint").replace("5000", "2"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    local = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    small = ["--size", "32", "--width", "8", "--device", "cpu"]
    launch = [sys.executable, "-m", "torch.distributed.run", *local]
    subprocess.run([*launch, *words, *small], check=True, timeout=PATIENCE)
    assert "wide" in workspace.names("run")


def test_a_missing_extra_names_its_install_command(paint, tmp_path, monkeypatch):
    monkeypatch.setattr("lab.extras.find_spec", lambda name: None)
    with pytest.raises(lab.LabError, match=r'pip install .*"onnxscript>='):
        lab.export_decoder("quick", tmp_path / "g.onnx")
    with pytest.raises(lab.LabError, match=r'pip install "dask\[distributed\]'):
        lab.compare("paint", augmenters=["none"], scheduler="tcp://127.0.0.1:1")


def test_everything_is_listed_without_the_extras(paint):
    absent = dict.fromkeys(name for names in MODULES.values() for name in names)
    script = f"import sys; sys.modules.update({absent}); from lab.cli import main; main(['list'])"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert "dcnn" in done.stdout, done.stderr
