import json
import math

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from torch import nn

import lab
from lab.data.photos import PhotoSet
from lab.finishing.copying import COPY_FROM, Originals
from lab.generators import GENERATORS, losses
from lab.generators.fast.networks import ModulatedBlock
from lab.generators.papers.dccvae import shrunk_gaussians
from lab.generators.runs import open_run
from lab.generators.sampling.sampler import load_sampler
from lab.generators.sampling.screen import Screen
from lab.generators.settings import GeneratorSettings
from lab.generators.training import prepare
from lab.tensors import read_tensors
from lab.training.engine import Engine
from lab.training.learner import Clock
from lab.training.loop import take_step
from lab.workflows.studio import Studio, as_gif

CPU = torch.device("cpu")
TINY = {"size": 32, "width": 8, "batch_size": 4}


def test_the_names_in_the_design():
    assert set(GENERATORS.names()) == {
        "fast",
        "dccvae-acwgan-gp",
        "dccvae",
        "acwgan-gp",
        "vae",
        "cae",
        "cvae",
        "gan",
        "ocgan",
        "acgan",
    }


@pytest.mark.parametrize("model", GENERATORS.names())
def test_contract(paint, model):
    """It streams, resumes, and samples by seed and class."""
    run = lab.train("paint", "run", model=model, steps=7, **TINY)
    assert (run.status, run.history()[-1]["step"]) == ("finished", 7)
    assert all(map(math.isfinite, run.history()[-1].values()))
    assert run.grids()
    sampler = load_sampler(run)
    images = sampler.sample(2, 3, 5)
    assert (images.shape, images.dtype) == ((3, 32, 32, 3), np.uint8)
    assert np.array_equal(images, sampler.sample(2, 3, 5))
    assert not torch.equal(sampler.codes(2, 3, 5), sampler.codes(2, 3, 6))
    longer = lab.train("paint", "run", resume=True, steps=14)
    assert longer.record.steps == 14
    assert not np.array_equal(images, load_sampler(longer).sample(2, 3, 5))


@pytest.mark.parametrize("size", [48, 64, 96, 128, 192, 256])
def test_fast_at_every_size(paint, size):
    run = lab.train("paint", "run", steps=1, size=size, width=8, batch_size=2)
    assert load_sampler(run).sample(0, 1, 0).shape == (1, size, size, 3)


def test_fast_learns(paint):
    sampler = load_sampler(lab.train("paint", "run", size=32, steps=150, width=16))
    photos = paint.part("train").of_class(0).pixels(32)
    redrawn = sampler.images(sampler.encode(photos, [0] * len(photos)), 0, 0)
    marks, found = (x - x.mean((1, 2), keepdims=True) for x in (photos, redrawn))
    assert np.corrcoef(marks.ravel(), found.ravel())[0, 1] > 0.2  # A guess at the cracks gives 0.
    np.testing.assert_allclose(redrawn.mean((1, 2)), photos.mean((1, 2)), atol=3)


def test_the_fused_doubling_is_the_plain_one():
    block, x = ModulatedBlock(3, 5, doubles=True), torch.randn(2, 3, 4, 4)
    fused = block.convolve(x)
    block.fused = False
    torch.testing.assert_close(fused, block.convolve(x))


def test_the_paper_preset_has_the_printed_shapes_and_rates():
    kind = GENERATORS["dccvae-acwgan-gp"]
    settings = kind.fitted_to(GeneratorSettings(model=kind.name, preset="paper"), CPU)
    assert (settings.batch_size, settings.critic_steps, settings.size) == (64, 5, 128)

    def shapes(stages, x):
        return [tuple((x := stage(x)).shape[1:3]) for stage in stages]

    with torch.device("meta"):
        model, image = kind(settings, 10), torch.empty(2, 3, 128, 128)
        model.add_training_parts(Engine(torch.device("meta"), tuned=False), None)
        down = [(128, 64), (256, 32), (512, 16), (1024, 8)]
        assert shapes(model.encoder.stages, image) == shapes(model.critic.stages, image) == down
        up = shapes([*model.decoder.stages, model.decoder.last], torch.empty(2, 1024, 8, 8))
    assert up == [(512, 16), (256, 32), (128, 64), (3, 128)]
    assert (
        model.encoder.mean.weight.shape
        == model.encoder.log_variance.weight.shape
        == (100, 1024 * 64)
    )
    assert model.decoder.dense.weight.shape == (1024 * 64, 110)
    assert (model.critic.score.out_features, model.critic.label.out_features) == (1, 10)
    assert sum(isinstance(layer, nn.Conv2d) for layer in model.encoder.stages[0].modules()) == 1 + 3
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in model.critic.modules())
    assert {type(optimizer) for optimizer in model.optimizers.values()} == {torch.optim.RMSprop}
    rates = {name: optimizer.defaults["lr"] for name, optimizer in model.optimizers.items()}
    assert rates == {"autoencoder": 2e-4, "generator": 3e-4, "critic": 1e-4}


def test_losses_against_values_worked_out_by_hand():
    tensor = torch.tensor
    # ½ (1 + 1 − 0 − 1) + ½ (0 + e − 1 − 1)
    assert losses.kl_divergence(tensor([[1.0, 0.0]]), tensor([[0.0, 1.0]])) == pytest.approx(
        (math.e - 1) / 2
    )
    assert losses.reconstruction_loss(torch.zeros(2, 3, 2, 2), torch.full((2, 3, 2, 2), 0.5)) == 1.5
    assert losses.wasserstein_loss(tensor([3.0, 5.0]), tensor([1.0, 0.0])) == -3.5
    assert losses.log_loss(tensor([math.log(3)]), tensor([0.0])) == pytest.approx(
        -math.log(0.75 * 0.5)
    )
    assert losses.fooling_loss(tensor([math.log(3)])) == pytest.approx(-math.log(0.75))
    assert losses.hinge_loss(tensor([0.5, 2.0]), tensor([0.0, -3.0])) == 0.75
    # A linear critic's gradient is its weight, here of length 5: the penalty is (5 − 1)².
    weight = tensor([3.0, 4.0], requires_grad=True)
    penalty = losses.gradient_penalty(lambda x: x.flatten(1) @ weight, *torch.randn(2, 6, 2, 1, 1))
    penalty.backward()
    assert penalty.item() == pytest.approx(16)
    assert weight.grad.tolist() == pytest.approx([4.8, 6.4])


def test_the_class_loss_is_the_cross_entropy_of_the_critics_head(paint):
    engine = Engine(CPU, tuned=False)
    model, data = prepare(
        GeneratorSettings(model="acwgan-gp", **TINY), paint.part("train"), engine, 0
    )
    nn.init.zeros_(model.critic.label.weight)
    nn.init.zeros_(model.critic.label.bias)
    assert take_step(model, engine, data, Clock(), 0)["class (real)"] == pytest.approx(math.log(3))


def test_hand_over(paint):
    engine, clock = Engine(CPU), Clock()
    settings = GeneratorSettings(model="dccvae-acwgan-gp", critic_steps=3, **TINY)
    model, data = prepare(settings, paint.part("train"), engine, 0)
    assert "kl" in take_step(model, engine, data, clock, 0)
    assert not torch.equal(model.generator.dense.weight, model.decoder.dense.weight)
    model.optimizers["generator"].defaults["lr"], clock.spent = 0, 0.5
    trained = [weight.clone() for weight in model.decoder.parameters()]
    assert "penalty" in take_step(model, engine, data, clock, 0)
    assert all(map(torch.equal, trained, model.generator.parameters()))
    codes = model.posteriors(data, 1)[:, 0]
    assert (model.prior_mean[1] - codes.mean(0)).norm() < 0.2 * codes.mean(0).norm()
    assert {int(state["step"]) for state in model.optimizers["critic"].state.values()} == {3}


def test_a_rare_class_borrows_its_spread():
    common = torch.stack(
        [
            3 * torch.randn(2000, 2, generator=torch.Generator().manual_seed(0)),
            torch.full((2000, 2), -20.0),
        ],
        1,
    )
    means, covariances = shrunk_gaussians([common, torch.tensor([[[4.0, 4.0], [-20, -20]]])])
    assert means[1].tolist() == pytest.approx([2, 2], abs=0.1)
    assert covariances[1].diag().tolist() == pytest.approx([9 * 20 / 21] * 2, rel=0.1)


class Replay:
    def __init__(self, images):
        self.images = images

    def sample(self, label, count, *seed):
        return np.resize(self.images, (count, *self.images.shape[1:]))


def test_blanks_and_flipped_copies_are_dropped_and_counted(paint, workspace):
    training = paint.part("train")
    seen, fresh = training.of_class(0).pixels(32)[0], paint.part("test").of_class(0).pixels(32)
    good = max(fresh, key=lambda image: np.ptp(image.mean(2)))
    screen = Screen(open_run("quick", workspace), training)
    kept = list(
        screen.images([Replay(np.stack([np.full_like(seen, 90), seen[::-1], good]))], 0, 2, 0)
    )
    assert np.array_equal([sample.pixels for sample in kept], [good, good])
    assert screen.notes() == ["Samples dropped: blank 2, near-copy 2."]


def test_sample_writes_exact_counts_with_their_tags(paint, tmp_path):
    lab.sample("quick", 5, tmp_path / "out", seed=3)
    assert {
        folder.name: len(list(folder.iterdir())) for folder in (tmp_path / "out").iterdir()
    } == dict.fromkeys(paint.classes, 5)
    tags = Image.open(tmp_path / "out/Cracking/00004.png").text
    assert (tags["Model"], tags["Class"], tags["Seed"]) == ("fast", "Cracking", "3")
    with pytest.raises(lab.LabError, match="not empty"):
        lab.sample("quick", 5, tmp_path / "out")


def test_an_ensemble_takes_the_snapshot_that_is_best_on_validation(paint, tmp_path, monkeypatch):
    monkeypatch.setattr("lab.workflows.quality.ENSEMBLE_SIZE", 1)
    monkeypatch.setattr("lab.workflows.quality.JUDGED_A_CLASS", 10)
    run = lab.train("paint", "run", size=32, steps=100, width=8)
    (run.folder / "snapshots").mkdir(exist_ok=True)
    good = read_tensors(run.weights)
    run.weights.rename(run.folder / "snapshots/99999999.safetensors")
    lab.tensors.write_tensors(
        run.weights, {key: value * key.startswith("pixel_mean") for key, value in good.items()}
    )
    for ensemble in (False, True):
        lab.sample("run", 1, tmp_path / str(ensemble), ensemble=ensemble, raw=True)
        assert (
            np.ptp(np.asarray(Image.open(tmp_path / f"{ensemble}/Orange skin/00000.png"))[..., 0])
            > 0
        ) == ensemble


def test_quality_has_a_row_a_class(paint):
    scores = lab.measure_quality("quick").classes["Orange skin"]
    assert scores["KID"] > scores["KID of real photos"]
    assert scores["Held-out photos"] == paint.counts.loc["Orange skin", ["val", "test"]].sum()


def test_a_run_travels_as_one_file(paint, workspace, tmp_path):
    lab.export_run("quick", file := tmp_path / "run.safetensors")
    copy = lab.import_run(file, "copy", workspace=lab.Workspace(root=tmp_path / "other"))
    assert np.array_equal(
        load_sampler(copy).sample(1, 2, 0),
        load_sampler(open_run("quick", workspace)).sample(1, 2, 0),
    )
    assert {key.split(".")[0] for key in read_tensors(file)} == {
        "encoder",
        "decoder",
        "prior",
        "pixel_mean",
        "pixel_std",
    }
    for name, content in {
        "cut": file.read_bytes()[:-9],
        "bare": open_run("quick", workspace).weights.read_bytes(),
    }.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(lab.LabError, match=f"{name} is damaged or is not a run"):
            lab.import_run(tmp_path / name, "bad")


def test_a_model_that_keeps_photo_codes_is_not_shared(paint, tmp_path):
    lab.train("paint", "codes", model="cae", steps=1, **TINY)
    for share in (
        lambda: lab.export_run("codes", tmp_path / "x"),
        lambda: lab.publish("run", "codes"),
    ):
        with pytest.raises(lab.LabError, match="holds the codes"):
            share()


def test_the_shipped_generator_neither_copies_nor_collapses(demo):
    """Unscreened, as anyone with the file could draw them."""
    from lab.data.dataset import open_dataset

    workspace = lab.Workspace(root=demo.parent)
    dataset, run = (
        open_dataset("simulated-coating", workspace),
        open_run("simulated-coating", workspace),
    )
    for label in range(len(dataset.classes)):
        images = load_sampler(run).sample(label, 40, 0)
        if len(own := dataset.training.of_class(label)) >= 20:
            assert (Originals(own).likeness(images)[0] >= COPY_FROM).mean() <= 0.1
        others = Originals(PhotoSet.of_images(map(Image.fromarray, images[20:])))
        assert np.median(others.likeness(images[:20])[0]) < 0.9


@pytest.mark.parametrize("model", ["fast", "gan", "acwgan-gp"])
def test_the_onnx_generator_draws_like_the_lab(paint, tmp_path, model):
    run = lab.train("paint", "run", model=model, steps=9, **TINY)
    lab.export_decoder("run", tmp_path / "g.onnx")
    onnxruntime.set_seed(0)
    session = onnxruntime.InferenceSession(tmp_path / "g.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(paint.classes)
    [images] = session.run(None, {"labels": np.full(300, 2)})
    ours = load_sampler(run).sample(2, 300, 0)
    assert np.abs(images.mean(0) - ours.mean(0)).mean() < 0.3 * ours.std(0).mean() + 0.5
    assert images.std(0).mean() == pytest.approx(ours.std(0).mean(), rel=0.25)


def test_studio(paint, workspace, source):
    import io

    studio = Studio(open_run("quick", workspace), workspace)
    frames = studio.morph((0, 1), (2, 4))
    assert np.array_equal(frames[-1], studio.sampler.images(studio.codes(2, 4)[:1], 2, 0)[0])
    assert Image.open(io.BytesIO(as_gif(frames))).n_frames > 2
    assert studio.variations((source / "Cracking/0.png").read_bytes(), 0, 0, 0.5).shape == (
        8,
        32,
        32,
        3,
    )
    assert studio.swapped(0, 1).shape == (4, 4, 32, 32, 3)
