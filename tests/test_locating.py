"""Finding defects in whole photos, and passing or failing the part."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import command, read_csv, texture
from PIL import Image, ImageDraw

import lab
from lab.classifiers.inspection import inspect
from lab.classifiers.saved import open_classifier
from lab.data.dataset import open_dataset
from lab.data.intake import overlap
from lab.data.photos import square
from lab.locating.scanner import Scanner
from lab.locating.scenes import BACKGROUND, scene_of, tile_share
from lab.locating.tiles import Tiling, cut

SIZE = (320, 240)


def part(seed, *defects, size=SIZE):
    """A photo, and the class and box of each of its defects."""
    image = texture(seed, size).point(lambda value: 90 + value // 3)
    random, pen, marks = np.random.default_rng(seed), ImageDraw.Draw(image), []
    for number, defect in enumerate(defects):
        lane = size[0] // len(defects)
        x, y = (
            number * lane + int(random.integers(10, lane - 50)),
            int(random.integers(10, size[1] - 50)),
        )
        marks.append((defect, box := (x, y, x + 32, y + 32)))
        if defect == "pit":
            pen.ellipse(box, "black")
        else:
            pen.line(box, "white", 4)
    return image, marks


def write_boxed(folder, contents, first_seed=0, size=SIZE):
    folder.mkdir()
    lines = ["path,label,xmin,ymin,xmax,ymax"]
    for seed, defects in enumerate(contents, first_seed):
        image, marks = part(seed, *defects, size=size)
        image.save(folder / f"{seed}.png")
        lines += [f"{seed}.png,{name},{','.join(map(str, box))}" for name, box in marks]
        lines += [] if marks else [f"{seed}.png,good,,,,"]
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def boxed_home(once):
    def fill(root):
        root.mkdir()
        source = write_boxed(root / "in", [["pit"], ["scratch"], ["pit", "scratch"], [], []] * 5)
        lab.import_dataset(source, "parts", workspace=(home := lab.Workspace(root=root / "home")))
        lab.fit("parts", "gate", workspace=home)

    return once("boxed", fill) / "home"


@pytest.fixture
def gate(boxed_home, workspace):
    shutil.copytree(boxed_home, workspace.home)
    return open_classifier("gate", workspace)


def test_boxes_give_a_model_that_finds_each_defect_in_a_whole_photo(gate, tmp_path):
    (new := tmp_path / "new" / "line").mkdir(parents=True)
    both, marks = part(100, "pit", "scratch")
    exif = Image.Exif()
    exif[0x0112] = 6  # Findings are in the upright photo's pixels.
    both.transpose(Image.Transpose.ROTATE_90).save(new / "both.png", exif=exif)
    for seed in range(101, 105):
        part(seed)[0].save(new / f"sound{seed}.png")
    Image.fromarray(np.uint8(255 * (np.indices((99, 99)).sum(0) // 9 % 2))).save(new / "odd.png")
    (new / "broken.jpg").write_bytes(b"oops")
    outputs = ("--out", tmp_path / "p.csv", "--findings", tmp_path / "f.csv")
    command("predict", "gate", new.parent, *outputs, "--maps", tmp_path / "maps")

    rows = {row["path"].removeprefix("line/"): row for row in read_csv(tmp_path / "p.csv")}
    assert list(rows["both.png"])[5:] == [
        "p_good",
        "p_pit",
        "p_scratch",
        "defect_score",
        "decision",
    ]
    assert rows["odd.png"]["note"] == "it is unlike anything in training"
    assert [rows.pop(name)["decision"] for name in ("both.png", "odd.png", "broken.jpg")] == [
        "fail",
        "review",
        "review",
    ]
    assert sum(row["decision"] == "pass" for row in rows.values()) >= 3
    found = [row for row in read_csv(tmp_path / "f.csv") if row["path"] == "line/both.png"]
    boxes = {
        row["label"]: [float(row[key]) for key in ("x0", "y0", "x1", "y1")] for row in found[:2]
    }
    assert all(overlap(boxes[name], box) > 0.25 for name, box in marks)
    heat, quiet = (
        np.asarray(Image.open(tmp_path / f"maps/line/{name}.png")) for name in ("both", "sound101")
    )
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert heat.shape == SIZE[::-1] and quiet.max() < heat.max() < 255
    assert any(left <= x <= right and top <= y <= bottom for _, (left, top, right, bottom) in marks)
    command("predict", "gate", new / "both.png", *outputs)  # Both replace their earlier selves.


def test_a_familiar_photo_that_is_held_back_says_why(gate, monkeypatch):
    monkeypatch.setattr(type(gate), "threshold", -np.inf)
    [call] = inspect(gate, [part(101)[0]])
    assert call.decision == "review" and "known defects scored as low" in call.note


def test_the_card_says_when_defects_are_too_few_and_the_rate_moves_without_a_refit(gate):
    assert "Too few defects to promise an escape rate of 5%" in command("card", "gate")
    lab.set_max_escape("gate", 0.2)
    assert "set for at most 20% escapes" in command("card", "gate")
    assert "such as 0.05" in command("fit", "parts", "--name", "x", "--max-escape", 5, fails=True)


def test_arrays_and_images_are_called_as_their_files_are(gate, tmp_path):
    (image := part(100, "pit")[0]).save(tmp_path / "0.png")
    [expected] = lab.predict("gate", str(tmp_path / "0.png"))
    for source in (image, np.asarray(image), np.asarray(image)[None], [image.convert("RGBA")]):
        assert lab.predict("gate", source) == [expected | {"path": "0"}]
    with pytest.raises(lab.LabError, match="uint8"):
        lab.predict("gate", np.asarray(image) / 255)
    with pytest.raises(lab.LabError, match="their folder"):
        lab.predict("gate", ["0.png"])
    with pytest.raises(lab.LabError, match="of their own"):
        lab.predict("gate", image, tmp_path / "p.csv", maps=tmp_path / "p.csv")


def test_onnx_gives_the_map_and_the_defect_score(gate, tmp_path):
    lab.export_classifier("gate", tmp_path / "gate.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "gate.onnx")
    about, images = (
        session.get_modelmeta().custom_metadata_map,
        [part(100, "pit")[0], part(101)[0], part(102)[0]],
    )
    pixels = np.stack([square(image, int(about["side"])) for image in images])
    shares, maps, scores = session.run(["probabilities", "map", "defect_score"], {"pixels": pixels})
    calls = inspect(gate, images)
    np.testing.assert_allclose(shares, [call.probabilities for call in calls], atol=0.05)
    np.testing.assert_allclose(maps, [call.heat for call in calls], atol=0.05)
    assert scores.tolist() == pytest.approx([call.defect_score for call in calls], rel=0.1, abs=0.3)
    assert json.loads(about["pass_below"]) == gate.threshold


def test_a_refit_scans_nothing_again_and_mends_a_damaged_cache(gate, workspace, monkeypatch):
    cached = [*(open_dataset("parts", workspace).folder / "features").glob("cells-*/*/*")]
    cached[0].write_bytes(b"damaged")
    scanned, scan = [], Scanner.scan
    monkeypatch.setattr(
        Scanner,
        "scan",
        lambda self, views, whole: scanned.extend(views) or scan(self, views, whole),
    )
    lab.fit("parts", "gate", replace=True)
    assert len(scanned) == 1


def test_a_model_for_crops_says_so(gate):
    assert "new crops like these" in command("fit", "parts", "--name", "crops", "--crops")


def test_good_photos_alone_find_what_is_unlike_them(tmp_path):
    (folder := tmp_path / "in" / "fine").mkdir(parents=True)
    for seed in range(15):
        part(seed)[0].save(folder / f"{seed}.png")
    lab.import_dataset(tmp_path / "in", "sound", good="fine")
    said = command("fit", "sound", "--name", "sound")
    assert "how many defects it finds is not known" in said and "Too few defects" in said
    image, [(_, box)] = part(100, "pit")
    bad, good = lab.predict("sound", [image, part(101)[0]], findings=tmp_path / "f.csv")
    assert bad["decision"] != "pass" and bad["defect_score"] > good["defect_score"]
    first = read_csv(tmp_path / "f.csv")[0]
    assert overlap([float(first[key]) for key in ("x0", "y0", "x1", "y1")], box) > 0.1


def test_small_marks_in_large_photos_are_scanned_in_tiles(tmp_path):
    size = (1200, 900)
    lab.import_dataset(write_boxed(tmp_path / "in", [["pit", "pit"]] * 4, size=size), "large")
    assert Tiling.of(size, lab.fit("large", "large").record.finder.tile_share) == (3, 2)
    image, marks = part(100, "pit", "pit", "pit", size=size)
    lab.predict("large", image, findings=tmp_path / "f.csv")
    found = [
        [float(row[key]) for key in ("x0", "y0", "x1", "y1")]
        for row in read_csv(tmp_path / "f.csv")
    ]
    assert all(any(overlap(own, box) > 0.2 for own in found[:3]) for _, box in marks)


def test_tiles_go_back_together():
    tiling = Tiling(3, 2)
    cells = torch.rand(tiling.grid[::-1])
    assert torch.allclose(tiling.stitched(cut(cells)[:, None])[0], cells)


def test_an_excluded_box_is_neither_a_defect_nor_background(gate, workspace):
    table = open_dataset("parts", workspace).table
    [row] = table.index[(table.source == "2.png") & (table.label == "pit")]
    photos = lab.edit_dataset("parts", lab.Edit(action="exclude", rows=[row])).whole_photos()
    [photo] = [photo for photo in photos.photos if photo.stored.source == "2.png"]
    targets = scene_of(photo, 0, 0, tile_share(photos.photos)).targets
    x, y = (np.reshape(table.box[row], (2, 2)).mean(0) * 28 / SIZE).astype(int)
    assert targets[y, x] < BACKGROUND and set(targets.unique().tolist()) == {-1, 0, 3}


def test_a_classifier_with_no_locator_refuses_maps_before_any_work(paint, source, tmp_path):
    result = lab.compare("paint", augmenters=["none"], classifiers=["knn"], maps=False)
    lab.save_cell(result.name, "none", "knn", "cell")
    with pytest.raises(lab.LabError, match="cannot locate"):
        lab.predict("cell", source, maps=tmp_path / "maps")
