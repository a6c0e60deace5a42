import numpy as np
import pandas as pd
import pytest
from helpers import put, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter

import lab
from lab.data import neighbours
from lab.data.audit import audit
from lab.data.split import first_split, group_folds, parse_shares

PHOTOS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 14)), min_size=1, max_size=60)


def table_of(photos):
    return pd.DataFrame(photos, columns=["label", "group"]).assign(split="", excluded=False)


@given(PHOTOS, st.integers(0, 9))
def test_specimens_stay_on_one_side_and_every_class_trains(photos, seed):
    table = table_of(photos)
    table["split"] = first_split(table, (0.7, 0.15, 0.15), seed)
    assert table.groupby("group").split.nunique().max() == 1
    assert set(table.label[table.split == "train"]) == set(table.label)


@given(PHOTOS)
def test_every_fold_trains_every_class(photos):
    table = table_of(photos)
    folds = group_folds(table.label.to_numpy(), table.group.to_numpy(), 4, 0)
    assert pd.Series(folds).groupby(table.group).nunique().max() == 1
    for fold in range(4):
        assert set(table.label[folds != fold]) == set(table.label)


def test_shares_hold_in_each_class_down_to_one_photo():
    labels = np.repeat(range(5), [200, 40, 3, 2, 1])
    table = table_of(list(zip(labels, range(len(labels)), strict=True)))
    counts = pd.crosstab(labels, first_split(table, (0.7, 0.15, 0.15), 0))[["train", "val", "test"]]
    assert counts.to_numpy().tolist() == [
        [140, 30, 30],
        [28, 6, 6],
        [1, 1, 1],
        [1, 0, 1],
        [1, 0, 0],
    ]


@pytest.mark.parametrize("text", ["70/30", "0/50/50", "80/30/-10", "a/b/c", "60/15/15", "nan/0/0"])
def test_bad_shares(text):
    with pytest.raises(lab.LabError, match="not a split"):
        parse_shares(text)


@pytest.mark.parametrize("weights", [True, False], ids=["online", "offline"])
def test_other_exposures_flips_and_shifts_join_their_specimen(tmp_path, request, weights):
    if not weights:
        request.getfixturevalue("offline")
    for specimen in range(24):
        wide = texture(specimen, (100, 100))
        photo = wide.crop((0, 0, 96, 96))
        shots = [
            photo,
            ImageEnhance.Brightness(photo).enhance(0.5),
            wide.crop((3, 2, 99, 98)),
            *map(photo.transpose, (0, 2)),
        ]
        (folder := tmp_path / "in" / "ab"[specimen % 2]).mkdir(parents=True, exist_ok=True)
        for number, shot in enumerate(shots):
            shot.save(folder / f"{specimen}-{number}.jpg", quality=90)
    dataset = lab.import_dataset(tmp_path / "in", "set")
    specimens = dataset.table.source.str.extract(r"(\d+)-")[0]
    assert dataset.table.groupby(specimens).group.nunique().max() == 1
    assert dataset.table.group.nunique() == 24
    assert ("weights were missing" in " ".join(dataset.notes())) != weights


def test_a_fixture_in_every_photo_does_not_join_them(tmp_path):
    (tmp_path / "in/a").mkdir(parents=True)
    for number in range(30):
        photo = texture(999)
        photo.paste(texture(number, (24, 24)), (20, 20))
        photo.save(tmp_path / f"in/a/{number}.png")
    dataset = lab.import_dataset(tmp_path / "in", "set")
    assert dataset.table.group.nunique() >= 25


def test_the_approximate_search_finds_twins(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", 100)
    monkeypatch.setattr(neighbours, "CELL_SIZE", 100)
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(400, 32)), 2, axis=0) + 0.05 * random.normal(
        size=(800, 32)
    )
    found = {
        tuple(sorted(pair))
        for pair in neighbours.neighbour_pairs(neighbours.unit_rows(vectors), 1).tolist()
    }
    assert sum((row, row + 1) in found for row in range(0, 800, 2)) >= 398


def test_added_photos_leave_the_split_alone_and_follow_their_siblings(paint, source, tmp_path):
    held_out = paint.table[paint.table.split == "test"].iloc[0]
    put(tmp_path / "more", [f"{n}.png" for n in range(3)])
    Image.open(source / held_out.source).transpose(0).save(tmp_path / "more/mirror.png")
    grown = lab.add_photos(tmp_path / "more", "paint", label=held_out.label)
    assert grown.table.split[: len(paint.table)].equals(paint.table.split)
    assert grown.table.set_index("source").split["mirror.png"] == "test"
    assert (
        len(lab.add_photos(tmp_path / "more", "paint", label=held_out.label).table)
        == len(paint.table) + 4
    )


def test_audit_finds_each_kind_of_trouble(tmp_path):
    root = tmp_path / "in"
    images = put(root, [*(f"crack/{n}.png" for n in range(12)), "Crack /x.png", "rust/y.png"])
    images["crack/0.png"].save(root / "crack/twin.bmp")
    images["crack/1.png"].resize((128, 128)).save(root / "crack/large.png")
    images["crack/2.png"].save(root / "rust/stolen.png")
    texture(50).filter(ImageFilter.GaussianBlur(4)).point(lambda v: 4 * v - 360).save(
        root / "crack/soft.png"
    )
    Image.new("RGB", (64, 64), "grey").save(root / "crack/cap.png")
    found = audit(lab.import_dataset(root, "set"))
    assert set(found.exact_duplicates.source) == {"crack/0.png", "crack/twin.bmp"}
    assert set(found.near_duplicates.source) == {"crack/1.png", "crack/large.png"}
    assert set(found.two_labels.source) == {"crack/2.png", "rust/stolen.png"}
    assert found.blank.source.tolist() == ["crack/cap.png"]
    assert found.blurred.source.tolist() == ["crack/soft.png"]
    assert found.similar_names == [["crack", "Crack "]]
    assert found.thin_classes == ["Crack ", "rust"]


def test_audit_suggests_the_right_label(tmp_path):
    from helpers import write_photos

    root = write_photos(tmp_path / "in", {"Orange skin": 120, "Pinholing": 120})
    (root / "Pinholing/3.png").rename(root / "Orange skin/misfiled.png")
    wrong = audit(lab.import_dataset(root, "set")).wrong_labels
    assert wrong[["source", "suggestion"]].to_numpy().tolist() == [
        ["Orange skin/misfiled.png", "Pinholing"]
    ]


def test_edits_apply_in_order_and_undo(paint):
    lab.edit_dataset("paint", lab.Edit(action="exclude", rows=[0]))
    lab.edit_dataset("paint", lab.Edit(action="relabel", rows=[1], label="New"))
    edited = lab.edit_dataset("paint", lab.Edit(action="rename", old="Pinholing", label="Cracking"))
    assert edited.counts.sum(axis=1).to_dict() == {"Cracking": 19, "New": 1, "Orange skin": 30}
    assert edited.table.split.equals(paint.table.split.drop(0))
    assert edited.revision != paint.revision
    assert [lab.undo_edit("paint") for _ in range(3)][-1].revision == paint.revision
    with pytest.raises(lab.LabError, match="without photos"):
        lab.edit_dataset("paint", lab.Edit(action="exclude", rows=list(paint.table.index)))


def test_a_long_tailed_copy_keeps_the_held_out_part(paint):
    tail = lab.make_long_tailed("paint", "tail", rarest=2)
    assert sorted(tail.counts.train) == [
        2,
        round((2 * paint.counts.train.max()) ** 0.5),
        paint.counts.train.max(),
    ]
    assert tail.counts.test.equals(paint.counts.test)


def noisy(pixels, seed, deviation):
    grain = np.random.default_rng(seed).normal(0, deviation, pixels.shape[:2])[..., None]
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


@pytest.fixture
def others(tmp_path):
    put(tmp_path / "in", [f"other/{n}.png" for n in range(20)])
    (tmp_path / "in/shots").mkdir()
    return tmp_path / "in"


def specimens_in_shots(root, **options):
    table = lab.import_dataset(root, "set", **options).table
    return table[table.label == "shots"].group.nunique()


def test_strong_matches_are_never_capped(others):
    surface, random = np.asarray(texture(99, (50, 40)).resize((300, 240))), np.random.default_rng(0)
    for n, (x, y) in enumerate(random.integers(0, 20, (20, 2))):
        noisy(surface[y : y + 200, x : x + 260], n, 30).save(
            others / f"shots/{'abcdefghijklmnopqrst'[n]}.png"
        )
    assert specimens_in_shots(others) == 1


@pytest.mark.parametrize("step", [4, 40])
@pytest.mark.parametrize("evidence", ["names", "clock"])
def test_the_frames_of_a_pan_stay_on_one_side(others, step, evidence):
    strip = np.asarray(texture(99, (700, 64)).resize((1400, 128)))
    for n in range(30):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:05:01 10:00:{n:02d}"
        name = f"frame_{n:04d}" if evidence == "names" else f"{hash((n, 1)):x}z"
        frame = noisy(strip[:, n * step : n * step + 128], n, 6)
        frame.save(others / f"shots/{name}.jpg", **{"exif": exif} if evidence == "clock" else {})
    assert specimens_in_shots(others) == 1


def test_a_pattern_in_the_path_names_the_specimen_for_later_adds_too(tmp_path):
    images = put(
        tmp_path / "in",
        [f"{c}/lot{lot}_{n}.png" for c in "ab" for lot in range(5) for n in range(3)],
    )
    with pytest.raises(lab.LabError, match="is in no photo's path"):
        lab.import_dataset(tmp_path / "in", "set", group_by="clip")
    with pytest.raises(lab.LabError, match="not a regular expression"):
        lab.import_dataset(tmp_path / "in", "set", group_by="*lot")
    lab.import_dataset(tmp_path / "in", "set", group_by=r"lot(\d+)")
    texture(len(images)).save(tmp_path / "lot3_9.png")
    table = lab.add_photos(tmp_path / "lot3_9.png", "set", label="a").table
    lots = table.groupby(table.source.str.extract(r"lot(\d)")[0])
    assert lots.group.nunique().tolist() == lots.split.nunique().tolist() == [1] * 5


def test_joining_and_parting_move_no_held_out_photo(paint, tmp_path):
    trained, tested = (
        paint.table.index[paint.table.split == part][0] for part in ("train", "test")
    )
    joined = lab.edit_dataset("paint", lab.Edit(action="join", rows=[trained, tested])).table
    assert joined.split[[trained, tested]].tolist() == ["left-out", "test"]
    parted = lab.edit_dataset("paint", lab.Edit(action="part", rows=[trained]))
    assert parted.revision == paint.revision
    assert lab.undo_edit("paint").table.equals(joined)
    assert lab.undo_edit("paint").table.equals(paint.table)


def test_parted_photos_stay_apart_after_an_add(tmp_path):
    put(tmp_path / "in", ["a/lot1_0.png", "a/lot1_1.png"])
    lab.import_dataset(tmp_path / "in", "set", group_by=r"lot\d")
    lab.edit_dataset("set", lab.Edit(action="part", rows=[1]))
    texture(7).save(tmp_path / "new.png")
    assert lab.add_photos(tmp_path / "new.png", "set", label="a").table.group.nunique() == 3
