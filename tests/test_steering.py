"""The studio's sliders, and what it says about copying, on the shipped demo."""

import numpy as np
import pytest
import torch

import lab
from lab.data.coating import render
from lab.generators.runs import open_run
from lab.generators.sampling.screen import contrast
from lab.generators.sampling.steering import SLIDERS
from lab.workflows.demo import DEMO
from lab.workflows.studio import Studio


@pytest.fixture(scope="module")
def studio(demo):
    workspace = lab.Workspace(root=demo.parent)
    return Studio(open_run(DEMO, workspace), workspace)


def sweep(easel, number, values):
    return [easel.picture(value * np.eye(SLIDERS)[number])[0].astype(float) for value in values]


def test_sliders_do_what_they_are_named_without_jumps_or_burnt_ends(studio):
    easel = studio.easel(studio.run.record.classes.index("Cracking"), 0)
    names = [slider.name for slider in easel.sliders]
    dark, light = sweep(easel, names.index("Darker to lighter"), (-1, 1))
    assert light.mean() > dark.mean() + 20
    for number in range(SLIDERS):
        frames = np.stack(sweep(easel, number, np.linspace(-1, 1, 41)))
        steps = np.abs(np.diff(frames, axis=0)).mean((1, 2, 3))
        assert steps.max() < steps.sum() / 8
        assert (frames == 255).all(3).mean((1, 2)).max() < 0.01


def test_no_variety_gives_a_defect_rather_than_a_blank(studio):
    for name in ("Cracking", "Blistering", "Pinholing"):
        label = studio.run.record.classes.index(name)
        images = np.stack(studio.easel(label, 1).picture(variety=0))
        assert contrast(torch.from_numpy(images)).min() > studio.run.record.blank_below[label]


def test_most_recolourings_of_one_photo_count_as_traced_and_most_new_photos_do_not(studio):
    def traced(name, images=None):
        label = studio.run.record.classes.index(name)
        images = studio.sampler.sample(label, 24, 0) if images is None else images
        return studio.copying(images, label).is_traced.mean()

    fresh = np.stack([render("Holiday coating", n, 5) for n in range(24)])
    assert traced("Holiday coating") > 0.5 > traced("Holiday coating", fresh)
    assert traced("Cracking") < 0.25
