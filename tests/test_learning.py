"""Every registered generator and classifier masters an easy set."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import lab
from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import FitInputs
from lab.data.photos import Photo, PhotoSet
from lab.evaluation.readiness import label_agreement, untrained_note
from lab.generators import GENERATORS
from lab.generators.papers.family import evaluating
from lab.generators.sampling.sampler import Sampler
from lab.generators.settings import GeneratorSettings
from lab.generators.training import prepare
from lab.training.budget import Budget
from lab.training.engine import Engine
from lab.training.learner import Clock
from lab.training.loop import run_loop

Y, X = np.mgrid[:32, :32] - 15.5
# Equally bright on average, so that only the layout tells them apart.
SHAPES = np.array([Y < 0, np.abs(X) < 8, np.hypot(X, Y) > 12.8]) - 0.5
STEPS = {"fast": 100, "acwgan-gp": 300, "cvae": 400, "acgan": 600, "gan": 600, "ocgan": 600}


def shapes(seed, count=12):
    random, photos = np.random.default_rng(seed), []
    for number in range(3 * count):
        grey = random.uniform(100, 150) + 100 * SHAPES[number % 3] + random.normal(0, 4, (32, 32))
        image = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
        photos.append(Photo(number % 3, image.copy, group=number))
    return PhotoSet(("half", "bar", "ring"), tuple(photos))


@pytest.mark.parametrize("model", GENERATORS.names())
def test_a_generators_samples_show_their_class(model):
    engine, clock = Engine(torch.device("cpu")), Clock()
    settings = GeneratorSettings(model=model, size=32, width=8, batch_size=9)
    settings = GENERATORS[model].fitted_to(settings, engine.device)
    generator, data = prepare(settings, shapes(0), engine, 0)
    list(run_loop(generator, engine, data, Budget(steps=STEPS.get(model, 150)), clock, 0))
    generator.refresh(data, clock)
    with evaluating(generator):
        images = np.stack([Sampler(generator).sample(label, 10, 0) for label in range(3)])
    likeness = np.corrcoef(SHAPES.reshape(3, -1), images.mean(4).reshape(30, -1))[3:, :3]
    own = likeness[np.arange(30), np.repeat(range(3), 10)]
    assert (own == likeness.max(1)).mean() >= 0.9
    # A thin line where a broad shape belongs reaches about 0.6, and the default must do better.
    assert np.median(own) > (0.75 if model == "fast" else 0.5)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("shapes")
    for number, photo in enumerate(shapes(0).photos):
        (folder := root / "in" / str(photo.label)).mkdir(parents=True, exist_ok=True)
        photo.load().save(folder / f"{number}.png")
    home = lab.Workspace(root=root / "home")
    return lab.import_dataset(root / "in", "set", split="100/0/0", workspace=home)


def one_of_each_kind():
    """Every classifier but the backbones' modes, of which one each will do."""
    plain = [name for name in CLASSIFIERS.names() if ":" not in name]
    return [*plain, "dcnn:paper", "mobilenet-v2:tuned", "mobilenet-v2:scratch"]


@pytest.mark.parametrize("name", one_of_each_kind())
def test_a_classifier_names_new_photos_and_comes_back_from_its_state(stored, name, monkeypatch):
    classifier, twin = (CLASSIFIERS[name](name, 3, "resnet18") for _ in range(2))
    if classifier.learns_in_steps:  # Small batches of small photos, to be quick.
        recipe, side = (
            type(classifier).recipe,
            {"inception-v3": 75, "alexnet": 64, "mobilenet-v2:tuned": 64}.get(name, 32),
        )
        monkeypatch.setattr(
            type(classifier),
            "recipe",
            lambda *a, **k: replace(recipe(*a, **k), side=side, batch_size=9),
        )
    steps = 100 if name.endswith(("paper", "tuned", "scratch")) else 40
    classifier.fit(FitInputs(stored.training, steps=steps))
    tested = shapes(1, 4)
    probabilities = classifier.probabilities(tested)
    np.testing.assert_allclose(probabilities.sum(1), np.ones(12), atol=1e-5)
    assert (probabilities.argmax(1) == tested.labels).mean() >= 0.75
    twin.load(classifier.state())
    np.testing.assert_allclose(twin.probabilities(tested), probabilities, atol=1e-5)


@pytest.mark.parametrize(("name", "mean"), [("inception-v3", 0.5), ("mobilenet-v2", 0.485)])
def test_a_backbone_gets_the_preprocessing_of_its_weights(name, mean):
    assert CLASSIFIERS[name](name, 2, "").recipe(on_gpu=False, fresh=False).mean[0] == mean


def test_a_generator_whose_samples_show_their_class_is_trained_enough(stored):
    training, home = stored.training, lab.Workspace(root=stored.item.home)
    run = lab.train("set", "run", model="cae", size=32, width=8, steps=1, workspace=home)
    assert label_agreement(run, training)[0] < 0.5 and untrained_note(run, training)
    run = lab.train("set", "run", resume=True, steps=200, workspace=home)
    assert not untrained_note(run, training)
