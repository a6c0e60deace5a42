import errno
import random
import subprocess
import sys
import time

import pytest
import torch
from helpers import PATIENCE, ROOT, command, free_port, wait_until

import lab
from lab import progress
from lab.errors import StoppedError
from lab.generators.fast.model import Fast
from lab.generators.runs import open_run
from lab.tensors import read_tensors
from lab.training import loop

TINY = {"size": 32, "width": 8, "batch_size": 4}
# A checkpoint at every step, so that kills land inside writes too.
EAGER_SAVER = """
import sys, lab, lab.generators.training as t, lab.training.loop as l
t.CHECKPOINT_SECONDS = l.TICK_SECONDS = 0
lab.train("paint", "killed", model=sys.argv[1], steps=60, size=32, width=8, batch_size=4,
    resume=True)
"""


def assert_same_weights(first, second):
    a, b = read_tensors(first.weights), read_tensors(second.weights)
    assert a.keys() == b.keys()
    assert all(torch.equal(a[key], b[key]) for key in a)


@pytest.mark.parametrize("model", ["fast", "dccvae-acwgan-gp"])
def test_resuming_after_kills_gives_the_weights_of_an_unbroken_run(paint, workspace, model):
    dice, stats = random.Random(0), workspace.path("run", "killed") / "stats.jsonl"
    for step in (dice.randint(3, 8), dice.randint(15, 30)):
        with subprocess.Popen([sys.executable, "-c", EAGER_SAVER, model], cwd=ROOT) as process:
            wait_until(lambda step=step: stats.exists() and f'"step": {step},' in stats.read_text())
            time.sleep(dice.uniform(0, 0.1))
            process.kill()
        assert open_run("killed", workspace).status == "stopped"
    resumed = lab.train("paint", "killed", resume=True)
    assert_same_weights(resumed, lab.train("paint", "whole", model=model, steps=60, **TINY))
    steps = [row["step"] for row in resumed.history()]
    assert steps == sorted(set(steps))


def test_a_stop_saves_the_latest_step(paint, workspace, monkeypatch):
    def stop(fraction, text):
        if fraction >= 0.5:
            raise StoppedError

    monkeypatch.setattr(loop, "TICK_SECONDS", 0)
    with progress.listening(stop), pytest.raises(StoppedError):
        lab.train("paint", "run", steps=10, **TINY)
    assert open_run("run", workspace).record.steps == 5
    with pytest.raises(lab.LabError, match="started with size 32"):
        lab.train("paint", "run", resume=True, size=64)


def sabotage(monkeypatch, act):
    step = Fast.training_step

    def sabotaged(self, engine, data, clock):
        act(self, clock)
        return step(self, engine, data, clock)

    monkeypatch.setattr(Fast, "training_step", sabotaged)


@pytest.mark.parametrize("always", [False, True])
def test_nan_rolls_back(paint, monkeypatch, always):
    def poison(model, clock):
        if clock.step == 3 and (always or not clock.rollbacks):
            model.live_decoder.style.bias.data.fill_(torch.nan)

    sabotage(monkeypatch, poison)
    if always:
        with pytest.raises(lab.LabError, match="diverged"):
            lab.train("paint", "run", steps=6, **TINY)
    else:
        run = lab.train("paint", "run", steps=6, **TINY)
        assert run.record.steps == 6
        assert all(weight.isfinite().all() for weight in read_tensors(run.weights).values())


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")]
)
def test_out_of_memory_halves_the_batch(paint, monkeypatch, error):
    sizes = []

    def limit(model, clock):
        sizes.append(model.batch_size)
        if model.batch_size > 4:
            raise error

    sabotage(monkeypatch, limit)
    assert lab.train("paint", "run", steps=2, size=32, width=8, batch_size=16).record.finished
    assert sizes == [16, 8, 4, 4]


def test_a_full_disk_leaves_the_run_whole(paint, workspace, monkeypatch):
    run = open_run("quick", workspace)
    before = run.checkpoint.read_bytes()

    def full(descriptor):
        if lab.storage.os.fstat(descriptor).st_size > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("lab.storage.os.fsync", full)
        assert "The disk is full" in command(
            "train", "paint", "--run", "quick", "--resume", "--steps", 14, fails=True
        )
    assert run.checkpoint.read_bytes() == before
    assert not list(workspace.home.rglob(".partial-*"))
    assert lab.train("paint", "quick", resume=True, steps=14).record.steps == 14


def test_damaged_and_foreign_checkpoints_are_named(paint, workspace, tmp_path):
    run, other = (
        open_run("quick", workspace),
        lab.train("paint", "other", model="cvae", steps=1, **TINY),
    )
    run.weights.write_bytes(b"not a checkpoint")
    run.checkpoint.write_bytes(other.checkpoint.read_bytes())
    with pytest.raises(lab.LabError, match=r"quick/weights\.safetensors is damaged"):
        lab.sample("quick", 1, tmp_path / "out")
    with pytest.raises(
        lab.LabError, match=r"quick/resume\.safetensors is damaged or belongs to another"
    ):
        lab.train("paint", "quick", resume=True)


def test_without_weights_the_user_is_told_how_and_the_papers_model_still_trains(
    paint, workspace, offline
):
    with pytest.raises(lab.LabError, match=r"fetch-weights.*DEFECT_LAB_WEIGHTS"):
        lab.train("paint", "run", steps=1, **TINY)
    assert lab.train("paint", "run", model="dccvae-acwgan-gp", steps=2, **TINY).record.finished


def test_weights_come_from_a_folder(paint, tmp_path, request, monkeypatch):
    lab.fetch_weights(("resnet18",), to=tmp_path / "weights")
    request.getfixturevalue("offline")
    monkeypatch.setenv("DEFECT_LAB_WEIGHTS", str(tmp_path / "weights"))
    assert lab.train("paint", "run", steps=1, **TINY).record.finished


RANK = """
import os, sys, lab, lab.generators.training as training
from lab.tensors import write_tensors
prepare, made = training.prepare, []
training.prepare = lambda *arguments: made.append(prepare(*arguments)) or made[0]
lab.train("paint", "shared", model="acwgan-gp", steps=8, size=32, width=8, batch_size=4,
    device="cpu")
write_tensors(lab.Workspace().home / os.environ["RANK"], made[0][0].state_dict())
"""


def test_two_ranks_keep_equal_weights_under_the_gradient_penalty(
    paint, workspace, tmp_path, monkeypatch
):
    (tmp_path / "rank.py").write_text(RANK)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, tmp_path / "rank.py"],
        check=True,
        timeout=PATIENCE,
    )
    first, second = (read_tensors(workspace.home / rank) for rank in "01")
    assert any(key.startswith("critic.") for key in first)
    assert all(torch.equal(first[key], second[key]) for key in first)
    alone = lab.train("paint", "alone", model="acwgan-gp", steps=8, **TINY)
    assert not torch.equal(
        first["decoder.last.weight"], read_tensors(alone.weights)["decoder.last.weight"]
    )
    assert open_run("shared", workspace).history()[-1]["penalty"] > 0


def test_training_needs_neither_streamlit_nor_plotly(paint):
    script = (
        "import sys; sys.modules.update(streamlit=None, plotly=None); from lab.cli import main; "
        "main('train paint --run bare --size 32 --steps 1'.split())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert "bare: 1 steps" in done.stdout, done.stderr
