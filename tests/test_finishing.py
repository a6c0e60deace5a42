"""Samples redrawn from real patches."""

import numpy as np
import pytest
import torch
from helpers import command, read_csv, texture
from PIL import Image, ImageDraw
from scipy.ndimage import label as connected

import lab
from lab.data.coating import render
from lab.data.photos import Photo, PhotoSet
from lab.finishing.copying import COPY_FROM, Originals
from lab.finishing.described import Described, enlarged, looks_of
from lab.finishing.herding import herd
from lab.finishing.matching import Palette
from lab.sharing import visitor_workspace


def photo_set(*classes):
    photos = [(label, image) for label, images in enumerate(classes) for image in images]
    listed = (Photo(label, image.copy, group=n) for n, (label, image) in enumerate(photos))
    return PhotoSet(tuple("abc"[: len(classes)]), tuple(listed))


def simulated(defect, count, batch=1):
    return [Image.fromarray(render(defect, n, batch)) for n in range(count)]


def collages(palette, images):
    guides = Described(np.stack(images))
    return palette.match(guides, len(images), np.zeros(len(images), bool))


def cracked(x, seed):
    """A faint surface with one dark line from top to bottom."""
    image = texture(seed, (128, 128)).point(lambda value: 110 + value // 6)
    ImageDraw.Draw(image).line([x, 0, x, 128], "black", 3)
    return image


def tags(folder):
    return [Image.open(file).text for file in sorted(folder.glob("*/*.png"))]


def test_a_crack_goes_where_the_guide_has_it_and_stays_whole():
    real = [cracked(x, x) for x in range(12, 120, 4)]
    palette = Palette(photo_set(real), 0, (True, True))
    for x in (36, 64, 92):
        guide = Described(np.array(cracked(x, 0))[None])
        collage = palette.collage(guide, 0, torch.arange(len(real)))
        is_dark = collage.draw((128, 128)).mean(2) < 70
        assert connected(is_dark)[1] == 1 and is_dark.any(1).all()
        assert abs(np.nonzero(is_dark)[1].mean() - x) < 4
        assert len(collage.photos) > 1


def test_flips_that_a_class_never_shows_or_the_user_forbids_are_left_out():
    sags = photo_set(simulated("Sagging", 24))
    assert Palette(sags, 0, (True, True)).flips == [(False, False), (True, False)]
    assert Palette(sags, 0, (False, False)).flips == [(False, False)]


def test_a_rare_class_borrows_plain_surface_and_no_other_classs_marks():
    plain = [texture(n, (128, 128)).point(lambda value: 110 + value // 12) for n in range(10)]
    rare = [cracked(12, n) for n in (20, 21)]
    palette = Palette(photo_set(rare, plain, simulated("Blistering", 10)), 0, (True, False))
    guide = plain[0].copy()
    ImageDraw.Draw(guide).line([12, 0, 12, 128], "black", 3)
    [collage] = collages(palette, [np.asarray(guide)])
    assert collage.photos[0].label == 0
    assert {photo.label for photo in collage.photos} == {0, 1}


def test_a_rare_texture_fills_the_image_and_borrows_no_plain_surface():
    plain = [texture(n, (128, 128)).point(lambda value: 110 + value // 12) for n in range(10)]
    rough = [texture(n, (128, 128)) for n in (20, 21, 22)]
    palette = Palette(photo_set(rough, plain), 0, (True, False))
    for collage in collages(palette, [np.asarray(image) for image in plain[:3]]):
        quarters = collage.draw((128, 128)).mean(2).reshape(2, 64, 2, 64).std((1, 3))
        assert quarters.min() > 0.7 * quarters.max()


def test_herding_covers_both_modes_and_takes_flawed_candidates_last():
    random = torch.Generator().manual_seed(0)
    real = torch.randn(100, 2, generator=random) + 10 * (torch.arange(100) % 2)[:, None]
    candidates = torch.randn(100, 2, generator=random) + 10 * (torch.arange(100) >= 85)[:, None]
    chosen = torch.tensor(herd(candidates, real, 20, torch.arange(100) < 5))
    assert 8 <= (chosen >= 85).sum() <= 12 and chosen.min() >= 5


def test_a_slightly_changed_photo_adds_little_and_a_new_one_does_not():
    real = simulated("Cracking", 24)
    palette = Palette(photo_set(real), 0, (False, False))
    changed = [image.point(lambda value: value + 3) for image in real[:6]]
    assert palette.adds_little(looks_of(np.stack(changed))).all()
    assert palette.adds_little(looks_of(np.stack(simulated("Cracking", 10, batch=2)))).sum() <= 2


def test_the_copy_measure_sees_through_shifts_zooms_flips_and_light():
    real, fresh = simulated("Cracking", 30), simulated("Cracking", 20, batch=2)
    disguised = [
        image.resize((128, 128), box=(12, 4, 124, 116))
        .transpose(n % 2)
        .point(lambda v: 30 + v // 2)
        for n, image in enumerate(real[:10])
    ]
    originals = Originals(photo_set(real))
    likeness, rows = originals.likeness(np.stack(disguised))
    assert rows.tolist() == list(range(10)) and np.median(likeness) >= COPY_FROM
    assert originals.likeness(np.stack(fresh))[0].max() < min(COPY_FROM, likeness.min())


def test_samples_rest_on_the_training_part_as_it_is_now(paint, tmp_path):
    training = paint.table[(paint.table.split == "train") & (paint.table.label == "Cracking")]
    lab.edit_dataset("paint", lab.Edit(action="exclude", rows=training.index[:4].tolist()))
    data = lab.edit_dataset("paint", lab.Edit(action="rename", old="Cracking", label="Crack"))
    said = command(
        "sample", "quick", "--per-class", 9, "--class", "Cracking", "--out", tmp_path / "s"
    )
    assert [folder.name for folder in (tmp_path / "s").iterdir()] == ["Cracking"]
    parents = {name for about in tags(tmp_path / "s") for name in about["Parents"].split("|")}
    assert parents <= set(data.table.source[data.table.split == "train"])
    drawn_on = training.group[training.source.isin(parents)].nunique()
    assert drawn_on > 3 and f"{drawn_on} specimens of Cracking" in said
    assert "no class 'Rust'" in command(
        "sample", "quick", "--per-class", 1, "--class", "Rust", "--out", tmp_path / "x", fails=True
    )


def test_large_samples_and_exports_are_as_sharp_as_the_originals(tmp_path):
    def roughness(file):
        return np.abs(np.diff(np.asarray(Image.open(file).convert("L"), float))).mean()

    for n in range(9):
        (folder := tmp_path / "in" / "ab"[n < 3]).mkdir(parents=True, exist_ok=True)
        texture(n, (640, 512)).save(folder / f"{n}.jpg", quality=95)
    lab.import_dataset(tmp_path / "in", "set", split="100/0/0")
    lab.train("set", "run", size=32, steps=2, width=8)
    lab.sample("run", 1, tmp_path / "large", size=512)
    lab.sample("run", 1, tmp_path / "raw", size=512, raw=True)
    real, made, raw = (
        roughness(next(tmp_path.glob(f"{name}/b/*"))) for name in ("in", "large", "raw")
    )
    assert raw < real / 4 and made == pytest.approx(real, rel=0.3)

    lab.rebalance("set", "fast", out := tmp_path / "out", run="run")
    rows = read_csv(out / "manifest.csv")
    images = [Image.open(out / row["path"]) for row in rows]
    assert {(image.size, image.format) for image in images} == {((640, 512), "JPEG")}
    assert [row["parents"][:2] for row in rows if row["origin"] == "fast"] == ["b/"] * 3


def test_without_the_photos_samples_are_raw_and_say_so(paint, workspace, tmp_path):
    lab.publish("run", "quick")
    lab.export_run("quick", tmp_path / "run.safetensors")
    lab.import_run(tmp_path / "run.safetensors", "guest")
    for run, reader in (("quick", visitor_workspace(workspace, "ann")), ("guest", workspace)):
        said = " ".join(lab.sample(run, 2, tmp_path / run, workspace=reader))
        assert "The samples are raw" in said and "near-copy" not in said
        assert not any("Parents" in about for about in tags(tmp_path / run))


def test_any_model_can_be_finished_and_flawed_samples_are_marked(paint, tmp_path):
    lab.train("paint", "plain", model="cvae", size=32, steps=1, width=8)
    lab.rebalance("paint", "cvae@raw", tmp_path / "raw", run="plain")
    lab.rebalance("paint", "cvae", tmp_path / "finished", run="plain")
    raw, finished = (
        [row for row in read_csv(tmp_path / name / "manifest.csv") if row["origin"] == "cvae"]
        for name in ("raw", "finished")
    )
    assert {(row["parents"], row["flaw"]) for row in raw} == {("", "blank")}
    assert len(finished) == len(raw) and all(row["parents"] for row in finished)


def test_grey_photos_give_grey_samples_whatever_the_guide():
    palette = Palette(
        photo_set([cracked(x, x).convert("L").convert("RGB") for x in range(30, 90)]),
        0,
        (True, True),
    )
    [collage] = collages(palette, [render("Cracking", 0)])
    assert np.ptp(collage.draw((128, 128)), axis=2).max() == 0


def test_a_small_masked_defect_appears_once_and_whole(tmp_path):
    (folder := tmp_path / "in" / "pit").mkdir(parents=True)
    for n in range(24):
        mask = Image.new("L", (128, 128))
        ImageDraw.Draw(mask).circle((20 + 3 * n, 100 - 3 * n), 4, 255)
        photo = texture(n, (128, 128)).point(lambda value: 100 + value // 2)
        photo.paste("black", mask=mask)
        photo.save(folder / f"{n}.jpg", quality=95)
        mask.save(folder / f"{n}.png")
    palette = Palette(
        lab.import_dataset(tmp_path / "in", "set", split="100/0/0").training, 0, (True, True)
    )
    for collage in collages(palette, [np.asarray(texture(n, (128, 128))) for n in range(50, 58)]):
        is_dark = collage.draw((128, 128)).mean(2) < 45
        assert connected(is_dark)[1] == 1 and is_dark.sum() > 40


def test_the_quick_enlargement_is_torchs():
    small = torch.rand(2, 3, 16, 16)
    expected = torch.nn.functional.interpolate(small, (50, 131), mode="bicubic")
    torch.testing.assert_close(enlarged(small, (50, 131)), expected)


def walls(colours, paint=None):
    images = [Image.new("RGB", (128, 128), colour) for colour in colours]
    for image in images if paint else ():
        paint(ImageDraw.Draw(image))
    return images


def test_a_large_mark_keeps_its_body_though_the_guide_lacks_it():
    real = walls(["#999"] * 24, lambda pen: pen.circle((64, 64), 36, "#333"))
    [guide] = walls(["#888"], lambda pen: pen.circle((64, 64), 36, outline="#333", width=4))
    [collage] = collages(Palette(photo_set(real), 0, (True, True)), [np.asarray(guide)])
    grey = collage.draw((128, 128)).mean(2)
    assert np.quantile(grey, 0.9) - np.quantile(grey, 0.1) > 0.8 * (0x99 - 0x33)


def test_walls_of_different_colours_meet_without_a_step():
    real = walls([(60 + 6 * n, 200 - 6 * n, 120) for n in range(24)])
    palette = Palette(photo_set(real), 0, (True, True))
    guide = Described(np.array(walls([(120, 140, 120)]))[:1])
    collage = palette.collage(guide, 0, torch.tensor([0, 23]))
    assert len(collage.photos) == 2
    assert np.abs(collage.draw((128, 128)) - np.array([120, 140, 120])).max() <= 1


def test_a_large_set_is_led_by_photos_from_all_of_its_class(paint, tmp_path, monkeypatch):
    monkeypatch.setattr("lab.generators.sampling.finisher.ROUND", 2)
    lab.sample("quick", 16, tmp_path / "s", classes=["Cracking"])
    leads = {about["Parents"].split("|")[0] for about in tags(tmp_path / "s")}
    assert len(leads) > 4  # the first round's candidates, two of them spare
