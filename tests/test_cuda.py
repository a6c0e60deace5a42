"""What only an NVIDIA GPU can show. On such a machine the other tests use it too."""

import numpy as np
import pytest
import torch

import lab
from lab.generators import GENERATORS
from lab.generators.sampling.sampler import load_sampler
from lab.tensors import read_tensors

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU"),
    pytest.mark.usefixtures("short_fade"),
]
SMALL = {"size": 64, "width": 16, "batch_size": 8, "steps": 24}


def differing(first, second):
    a, b = read_tensors(first.weights), read_tensors(second.weights)
    return [key for key in a if not torch.equal(a[key], b[key])]


@pytest.mark.parametrize("model", GENERATORS.names())
def test_replayed_graphs_give_the_weights_of_eager_steps(paint, monkeypatch, model):
    replayed = lab.train("paint", "replayed", model=model, **SMALL)
    monkeypatch.setattr("lab.training.loop.graphs_for", lambda engine: None)
    assert not differing(replayed, lab.train("paint", "eager", model=model, **SMALL))


def test_a_seed_repeats_at_the_default_size(paint):
    assert not differing(*(lab.train("paint", name, steps=20) for name in ("first", "second")))


@pytest.mark.parametrize("model", ["fast", "dccvae-acwgan-gp"])
def test_float16_trains_as_on_an_older_card(paint, monkeypatch, model):
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda **_: False)
    run = lab.train("paint", "half", model=model, **SMALL | {"steps": 60})
    assert run.record.finished
    assert all(weight.isfinite().all() for weight in read_tensors(run.weights).values())


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")])
@pytest.mark.parametrize("model", ["fast", "dccvae-acwgan-gp"])
def test_a_run_resumes_on_the_other_device(paint, model, devices):
    lab.train("paint", "run", model=model, device=devices[0], **SMALL | {"steps": 10})
    run = lab.train("paint", "run", resume=True, steps=20, device=devices[1])
    assert (run.record.steps, run.record.device) == (20, devices[1])


def test_a_seed_gives_the_same_picture_on_both_devices(paint):
    sampler = load_sampler(lab.train("paint", "run", **SMALL))
    on_gpu, other = (sampler.sample(0, 8, seed).astype(float) for seed in (1, 2))
    on_cpu = type(sampler)(sampler.model.cpu()).sample(0, 8, 1)
    assert np.abs(on_cpu - on_gpu).mean() < 0.1 * np.abs(other - on_gpu).mean()
