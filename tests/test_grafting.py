"""Grafts: how they look, where they land, and what `fit` makes of them."""

import numpy as np
import pytest
from helpers import command, read_csv, texture
from PIL import Image, ImageDraw, ImageFilter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lab
from lab.classifiers import synthesis
from lab.classifiers.saved import open_classifier
from lab.data.coating import GOOD, render, render_mask
from lab.data.photos import Photo, PhotoSet
from lab.data.regions import Region, region_of
from lab.grafting.blending import blend
from lab.grafting.cutouts import cut_out, is_material
from lab.grafting.grafter import Grafter
from lab.grafting.sites import Pose
from lab.locating.scenes import scene_of

SIDE, RUST = 160, (150, 80, 30)


def surface(seed, colour=(120, 120, 120), grain=0.03):
    noise = np.random.default_rng(seed).normal(1, grain, (SIDE, SIDE, 1))
    return Image.fromarray((noise * colour).clip(0, 255).astype(np.uint8))


def as_photo(image, label=0):
    return Photo(label, image.copy, load_regions=list)


def spotted(image, box=(60, 60, 100, 100), paint=None, shade=0.5):
    """The cutout of a round mark that shades the image, or that has its own paint."""
    ImageDraw.Draw(mask := Image.new("1", image.size)).ellipse(box, 1)
    image = image.copy()
    image.paste(paint or image.point(lambda value: value * shade), mask=mask)
    return cut_out(as_photo(image, 1), image, region_of(1, np.asarray(mask)))


def grafts(cutout, hosts, count=1, **operations):
    grafter, random = Grafter(lab.Geometric(**operations)), np.random.default_rng(0)
    photos = list(map(as_photo, hosts))
    return [grafter.graft(cutout, is_material([cutout]), photos, random) for _ in range(count)]


def middle_of(cutout, host):
    made = blend(host, cutout, Pose((0.5, 0.5), (0.4, 0.4)), is_material([cutout]))
    centre = np.array(made.pixels.size) // 2
    return np.asarray(made.pixels.crop(np.r_[centre - 10, centre + 10].tolist()), float)


@pytest.mark.parametrize("paint", [(200, 200, 200), (70, 70, 70), (40, 80, 180)])
def test_a_stain_shades_any_paint_by_the_same_factor(paint):
    middle = middle_of(spotted(surface(0)), surface(1, paint))
    assert middle.mean((0, 1)) / paint == pytest.approx([0.5] * 3, abs=0.08)


@pytest.mark.parametrize("paint", [(220, 220, 220), (30, 140, 60), (40, 80, 180)])
def test_rust_keeps_its_colour_on_any_paint(paint):
    middle = middle_of(spotted(surface(0), paint=RUST), surface(1, paint))
    assert middle.mean((0, 1)) == pytest.approx(RUST, abs=6)


@pytest.mark.parametrize(("source", "host"), [(0.01, 0.08), (0.04, 0.04), (0.06, 0.035)])
def test_a_graft_takes_the_hosts_grain(source, host):
    middle = middle_of(spotted(surface(0, grain=source)), surface(1, grain=host))
    assert middle.std() / middle.mean() == pytest.approx(host, rel=0.3)


def test_a_graft_on_a_photo_out_of_focus_is_softer():
    def steepest(host):
        made = blend(host, spotted(surface(0)), Pose((0.5, 0.5), (0.4, 0.4)), False)
        return np.abs(np.diff(np.asarray(made.pixels, float), axis=1)).max()

    assert steepest(surface(1).filter(ImageFilter.GaussianBlur(2))) < 0.85 * steepest(surface(1))


def test_the_mask_is_where_the_mark_is_and_the_rest_is_untouched():
    for graft in grafts(spotted(surface(0)), [surface(1)], 8):
        before, after = (np.asarray(p.full_size(), float) for p in (graft.host, graft.photo()))
        mask, is_dark = graft.mask((SIDE, SIDE)), (after < 0.75 * before)[..., 0]
        assert (mask & is_dark).sum() / (mask | is_dark).sum() > 0.85
        left, top, right, bottom = graft.box
        after[top:bottom, left:right] = before[top:bottom, left:right]
        assert np.array_equal(after, before)


def test_a_large_graft_is_the_same_when_it_is_worked_out_shrunk(monkeypatch):
    arguments = surface(1), spotted(surface(0)), Pose((0.5, 0.5), (0.8, 0.8), angle=10), False
    full = blend(*arguments)
    monkeypatch.setattr("lab.grafting.blending.MAX_PIXELS", 80 * 80)
    shrunk = blend(*arguments)
    assert shrunk.box == full.box and shrunk.pixels.getpixel((0, 0)) == full.pixels.getpixel((0, 0))
    assert np.abs(np.asarray(shrunk.pixels, float) - full.pixels).mean() < 0.05 * 60


def test_a_box_is_trimmed_to_its_defect():
    ImageDraw.Draw(image := surface(0)).line((50, 50, 110, 110), "black", 3)
    mask = np.asarray(cut_out(as_photo(image), image, Region(0, (45, 45, 115, 115))).mask) > 0
    assert 60 * 3 < mask.sum() < 0.2 * 70**2


def part_at(seed, left):
    """A bright bar, 70 px wide, on a dark belt."""
    image = surface(seed, (25, 25, 25))
    image.paste(surface(seed, (170, 170, 170)).crop((0, 0, 70, SIDE)), (left, 0))
    return image


def test_it_lands_on_the_part_wherever_that_lies():
    made = grafts(spotted(part_at(0, 10), (35, 70, 55, 90)), [part_at(1, 85)], 20)
    boxes = np.array([graft.regions()[0].box for graft in made])
    assert boxes[:, 0].min() >= 85 and boxes[:, 2].max() <= 155
    assert np.ptp(boxes[:, 1]) > SIDE / 2


def test_a_chip_stays_at_the_edge_of_the_part():
    made = grafts(
        spotted(part_at(0, 10), (62, 70, 80, 90)), [part_at(1, 50)], 12, horizontal_flip=False
    )
    assert [graft.regions()[0].box[2] for graft in made] == pytest.approx([120] * 12, abs=7)


def test_a_defect_at_the_border_stays_there_and_obeys_the_flips():
    made = grafts(spotted(surface(0), (60, -20, 100, 20)), [surface(1)], 12, vertical_flip=False)
    assert {graft.regions()[0].box[1] for graft in made} == {0}


def test_a_graft_that_cannot_be_seen_is_drawn_again_or_marked():
    cutout, black = spotted(surface(0)), surface(1, (1, 1, 1))
    made = grafts(cutout, [black, black, surface(2)], 10)
    assert all(np.mean(g.host.load()) > 100 for g in made if not g.is_faint)
    assert sum(graft.is_faint for graft in made) <= 2
    assert grafts(cutout, [black])[0].photo().flaw == "faint"


def test_a_decoy_brings_no_joint_onto_plain_surface():
    ImageDraw.Draw(brick := surface(1)).line((0, 80, SIDE, 80), "black", 3)
    good, random = [as_photo(brick), as_photo(surface(2))], np.random.default_rng(0)
    for _ in range(6):
        decoy = Grafter(lab.Geometric()).decoy(spotted(surface(0)), good, random)
        assert np.abs(np.asarray(decoy.photo().load(), float) - decoy.host.load()).max() < 40


def test_a_small_dark_mark_gets_no_bright_ring():
    ImageDraw.Draw(image := surface(0, grain=0)).rectangle((80, 80, 82, 82), "black")
    cutout = cut_out(as_photo(image), image, Region(0, (80, 80, 83, 83)))
    made = blend(surface(1, grain=0), cutout, Pose((0.5, 0.5), (0.6, 0.6), angle=10), False)
    assert np.min(made.pixels) < 20 and np.max(made.pixels) <= 122


def test_a_classifier_cannot_learn_the_seam():
    """It can when the same patch is pasted plainly, so it is able to see one."""
    good = [as_photo(Image.fromarray(render(GOOD, n, 3))) for n in range(120)]
    grafter, random = Grafter(lab.Geometric()), np.random.default_rng(0)
    decoys = []
    for number, host in enumerate(good):
        defect = ("Cracking", "Delamination", "Blistering")[number % 3]
        image = Image.fromarray(render(defect, number, 3))
        shape = cut_out(as_photo(image), image, region_of(1, render_mask(defect, number, 3)))
        decoys.append(grafter.decoy(shape, [host, good[number - 1]], random))

    def pasted(decoy):
        other = good[good.index(decoy.host) - 1].load()
        return as_photo(
            Image.composite(other, decoy.host.load(), Image.fromarray(decoy.mask(other.size)))
        )

    def auroc(changed):
        features = PhotoSet(("",), (*good, *changed)).features("resnet18")
        truth = np.repeat([0, 1], len(good))
        hosts = [*range(len(good)), *(good.index(decoy.host) for decoy in decoys)]
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.05, max_iter=500))
        scores = cross_val_predict(
            model, features, truth, groups=hosts, cv=GroupKFold(4), method="decision_function"
        )
        return roc_auc_score(truth, scores)

    assert auroc([decoy.photo() for decoy in decoys]) < 0.65
    assert auroc(list(map(pasted, decoys))) > 0.9


@pytest.fixture
def rare(tmp_path):
    """Ten good photos, and three of one defect with masks."""
    for name, count in ((GOOD, 10), ("Delamination", 3)):
        (folder := tmp_path / "in" / name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(render(name, number, 5)).save(folder / f"{number}.png")
            Image.fromarray(render_mask(name, number, 5)).save(folder / f"{number}_mask.png")
    return lab.import_dataset(tmp_path / "in", "rare", good=GOOD, split="100/0/0")


def test_both_parents_of_a_graft_lie_in_its_fold(rare, monkeypatch):
    photos, seen = rare.whole_photos(), []
    scenes = [scene_of(p, n % 3, photos.good_label, None) for n, p in enumerate(photos.photos)]
    fold = {photo: scene.fold for photo, scene in zip(photos.photos, scenes, strict=True)}
    as_scene = synthesis._scene
    monkeypatch.setattr(synthesis, "_scene", lambda g, host: seen.append(g) or as_scene(g, host))
    made = synthesis.grafted_scenes(photos, scenes, 0)
    assert {scene.fold for scene in made} == {0, 1, 2}
    assert {scene.label for scene in made} == {0, 1}  # with decoys
    for graft, scene in zip(seen, made, strict=True):
        assert fold[graft.host] == fold[graft.cutout.photo] == scene.fold


def test_fit_says_what_grafts_added_and_keeps_them_only_for_a_gain(rare, workspace):
    printed = command("fit", "rare", "--name", "with")
    assert "synthetic" not in command("fit", "rare", "--name", "without", "--no-synthesis")
    grafted, plain = (open_classifier(name, workspace) for name in ("with", "without"))
    tried = grafted.record.synthesis
    assert f"{tried.with_grafts:.3f} with them, and {tried.without:.3f} without" in printed
    assert len(grafted.record.files) <= 13  # Only real photos are judged.
    assert grafted.record.files == plain.record.files
    heads = [len(saved.finder.locator.state["hidden"]) for saved in (grafted, plain)]
    assert heads[0] == heads[1] * (2 if tried.with_grafts > tried.without else 1)


def test_a_run_gives_new_shapes(rare, tmp_path, monkeypatch):
    monkeypatch.setattr("lab.augmenters.graft.MAX_SOURCES", 4)
    lab.train("rare", "run", size=32, steps=8, width=8)
    lab.rebalance("rare", "graft", tmp_path / "real", format="masks")
    lab.rebalance("rare", "graft", tmp_path / "mixed", format="masks", run="run")
    rows = [row for row in read_csv(tmp_path / "mixed/manifest.csv") if row["origin"] == "graft"]
    defects = [row for row in rows if row["label"] == "Delamination"]
    assert len(defects) == 7 and all(row["parents"].startswith("Good/") for row in rows)
    same = [
        (tmp_path / "real" / row["path"]).read_bytes()
        == (tmp_path / "mixed" / row["path"]).read_bytes()
        for row in defects
    ]
    assert not all(same)


def test_the_rest_of_a_jpeg_host_stays_as_it_was(tmp_path):
    for name in ("good/0", "good/1", "good/2", "spot/3"):
        (file := tmp_path / "in" / f"{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
        image, mask = texture(int(name[-1]), (256, 256)).convert("L"), Image.new("1", (256, 256))
        if name.startswith("spot"):
            ImageDraw.Draw(mask).ellipse((100, 100, 130, 130), 1)
            image.paste(10, mask=mask)
            mask.save(file.with_suffix(".png"))
        image.save(file, quality=70)
    lab.import_dataset(tmp_path / "in", "set", good="good", split="100/0/0")
    lab.rebalance("set", "graft", out := tmp_path / "out")
    row = next(row for row in read_csv(out / "manifest.csv") if row["origin"] == "graft")
    made, host = (
        Image.open(out / row["path"]),
        Image.open(tmp_path / "in" / row["parents"].split("|")[0]),
    )
    assert (made.mode, made.quantization) == (host.mode, host.quantization)
    assert (np.asarray(made) == np.asarray(host)).mean() > 0.85
