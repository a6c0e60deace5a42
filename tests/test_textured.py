"""The default decoder and critic of the coating paper's GAN."""

import json

import numpy as np
import pytest
import torch

import lab
from lab.generators.layers import Decoder
from lab.generators.papers.textured import TexturedCritic, TexturedDecoder, with_detail_raised
from lab.generators.runs import open_run
from lab.generators.sampling.sampler import load_sampler
from lab.tensors import read_tensors

TINY = {"model": "dccvae-acwgan-gp", "size": 32, "width": 8, "batch_size": 4}


def test_a_flat_map_stays_flat_where_the_printed_decoder_draws_a_chequerboard():
    def spread(decoder):
        return decoder.last(torch.ones(1, 8, 8, 8))[..., 2:-2, 2:-2].std((2, 3)).max()

    torch.manual_seed(0)
    assert spread(TexturedDecoder(8, 32, 3)) < 1e-5
    assert spread(Decoder(8, 32, True, 3)) > 0.01


def test_faint_detail_gains_more_than_strong_detail_and_a_plain_surface_nothing():
    def gain(contrast):
        image = torch.ones(1, 3, 8, 8)
        image[..., 4, 4] += contrast
        return (with_detail_raised(image)[0, 0, 4, 4].item() - 1) / contrast

    plain = torch.full((1, 3, 8, 8), 2.0)
    torch.testing.assert_close(with_detail_raised(plain), plain)
    assert gain(0.01) == pytest.approx(1 + 8 * 0.75, rel=0.01)  # The blur keeps a quarter of a dot.
    assert gain(-3) == pytest.approx(gain(3), rel=1e-3)
    assert gain(3) < gain(0.01) / 3


def test_an_images_score_depends_on_its_own_label_alone():
    torch.manual_seed(0)
    critic, images = TexturedCritic(8, 32, 3), torch.randn(2, 3, 32, 32)
    first, second = (critic(images, torch.tensor(labels))[0] for labels in ([0, 1], [0, 2]))
    assert first[0] == second[0] and first[1] != second[1]


def test_the_seed_fixes_the_grain_and_the_gan_learns_its_strength(paint):
    run = lab.train("paint", "run", steps=4, **TINY)
    sampler = load_sampler(run)
    codes = sampler.codes(0, 2, 0)
    first, again, other = (sampler.images(codes, 0, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    before = read_tensors(run.checkpoint)["weights/generator.grain_gains.0"]
    lab.train("paint", "run", resume=True, steps=6)
    assert not torch.equal(before, read_tensors(run.checkpoint)["weights/generator.grain_gains.0"])


def test_a_run_from_format_1_keeps_the_printed_layers(paint, workspace):
    run = lab.train("paint", "run", steps=4, textured=False, **TINY)
    images, file = load_sampler(run).sample(0, 2, 0), run.folder / "run.json"
    record = json.loads(file.read_text())
    del record["settings"]["textured"]
    file.write_text(json.dumps(record))
    assert np.array_equal(images, load_sampler(open_run("run", workspace)).sample(0, 2, 0))
    assert lab.train("paint", "run", resume=True, steps=6).record.steps == 6
