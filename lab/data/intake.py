"""Bring stored photos into a dataset's record: leave out the known, then group and split."""

import re

import numpy as np
import pandas as pd

from lab import progress
from lab.data.audit import likelier_labels
from lab.data.dataset import Dataset, as_whole
from lab.data.ingest import Row
from lab.data.photos import PhotoSet
from lab.data.record import Box, Change, DatasetRecord, Intake, Marks, Photos
from lab.data.sequences import successive_pairs
from lab.data.split import HELD_OUT, deal_parts, first_split
from lab.errors import WeightsMissingError
from lab.storage import fingerprint
from lab.threads import map_in_threads
from lab.wording import counted

ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}")  # Its augmented copies share the stem.
SAME_BOX = 0.5  # the overlap (IoU) from which a box that comes again is the same mark


def take_in(dataset: Dataset, rows: list[Row], intake: Intake) -> None:
    """Bring `dataset.record` up to date, and fill in `intake`. A row's `split` is a wish."""
    record, new = dataset.record, pd.DataFrame(rows)
    is_first, groups_before = not record.marks.id, record.photos.frame().group
    if not is_first:
        new = _not_yet_held(new, dataset, intake)
    if new.empty:
        return
    new.index = pd.Index(record.take_ids(len(new)))
    photos = _append(record, new)
    intake.photos, intake.images = len(photos), len(new)
    intake.copied_bytes = int(photos.bytes[photos.link == ""].sum())
    intake.linked_bytes = int(photos.bytes[photos.link != ""].sum())

    _group(Dataset(dataset.item, record), settled=len(groups_before))
    wishes = photos.split.replace("", "train") if record.own_split else photos.split
    if is_first:
        split_anew(Dataset(dataset.item, record), wishes)
        parts = record.photos.frame().split
        if record.own_split and (moved := (wishes.isin(HELD_OUT) & (parts == "train")).sum()):
            intake.notes.append(
                f"{counted(moved, 'held-out photo')} moved to training, for a class with none."
            )
    else:
        _split_added(Dataset(dataset.item, record), wishes)
        groups = record.photos.frame().group[groups_before.index]
        regrouped = groups_before[groups != groups_before].to_dict()
        [change] = record.take_ids(1)
        record.history.append(
            Change(id=change, action="add", rows=new.index.tolist(), groups_before=regrouped)
        )
        intake.notes += _split_notes(photos.split, record.photos.frame().split[photos.index])


def current_name(label: str, dataset: Dataset) -> str:
    """What a class of the source is called after the renames, unless it is in use again."""
    if label not in dataset.classes:
        for change in dataset.record.history:
            if change.action == "rename" and change.old == label:
                label = change.label
    return label


def _not_yet_held(new: pd.DataFrame, dataset: Dataset, intake: Intake) -> pd.DataFrame:
    """A mark that comes again keeps its corrections. A new box joins the photo that is held."""
    held = dataset.all_rows
    boxes = held[held.box.notna()].groupby("original").box.agg(list)
    moved_a_little = [
        box is not None and any(overlap(box, other) > SAME_BOX for other in boxes.get(original, ()))
        for original, box in zip(new.original, new.box, strict=True)
    ]
    known = new.file.isin(held.file) | np.array(moved_a_little)
    intake.known = len(set(new.source[known]) - set(new.source[~known]))
    again = new[new.file.isin(held.file)]
    earlier = dataset.rows_by_file.loc[again.file]
    pairs = set(zip(held.file, held.label, strict=True))
    corrected = [pair not in pairs for pair in zip(again.file, again.label, strict=True)]
    if kept := (earlier.excluded.to_numpy() | np.array(corrected, bool)).sum():
        intake.notes.append(
            f"The dataset's own label or exclusion stands for {counted(kept, 'known photo')}; "
            "change it under Audit."
        )
    photo_ids = held.drop_duplicates("original").set_index("original").photo
    return new[~known].assign(photo=lambda rows: rows.original.map(photo_ids))


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    low, high = np.array([first, second]).reshape(2, 2, 2).transpose(1, 0, 2)
    shared = (high.min(0) - low.max(0)).clip(0).prod()
    return float(shared / ((high - low).prod(1).sum() - shared))


def _append(record: DatasetRecord, new: pd.DataFrame) -> pd.DataFrame:
    """Returns the photos that are new."""
    first_mark = new.index.to_series().groupby(new.source).transform("min")
    photo = (new.photo.fillna(first_mark) if "photo" in new else first_mark).astype(int)
    marks = new.assign(photo=photo, copy_set=-1, suggestion="")
    photos = marks[marks.photo == marks.index]
    for columns, added in (
        (record.marks, Marks.of(marks)),
        (record.photos, Photos.of(photos.assign(group=photos.index, split=""))),
    ):
        for name, values in added:
            getattr(columns, name).extend(values)
    return photos


def _group(dataset: Dataset, settled: int) -> None:
    """By whole photos: the crops of two like defects say nothing of where they were taken."""
    from lab.data.groups import find_groups
    from lab.data.likeness import is_resized_copy, signature

    marks, record = dataset.all_rows, dataset.record
    table = marks.drop_duplicates("photo").set_index("photo").loc[record.photos.id]
    table = as_whole(table)
    labels, classes = pd.factorize(table.label, sort=True)
    photos = dataset.photos_of(table, tuple(classes))
    features = _features(photos)
    record.grouped_by_features = features is not None
    signed = map_in_threads(lambda photo: signature(photo.load()), photos.photos)
    details, outlines = map(
        np.stack, zip(*progress.track(signed, len(photos), "Comparing"), strict=True)
    )
    keys = [table[column].tolist() for column in ("view", "specimen", "clip")]
    keys.append(
        [match[1] if (match := ROBOFLOW_COPY.search(name)) else "" for name in table.source]
    )
    progress.report(1, "Finding photos of the same specimen")
    successive = successive_pairs(table.source, table.taken)
    sizes = table[["width", "height"]].to_numpy()

    def is_resized(a: int, b: int) -> bool:
        across, down = np.log(sizes[a] / sizes[b])
        is_scaled = abs(across) > 0.02 and abs(across - down) < 0.04
        return is_scaled and is_resized_copy(photos.photos[a].load(), photos.photos[b].load())

    groups, copies = find_groups(
        labels,
        table.group.to_numpy(),
        keys,
        successive,
        (details, outlines),
        features,
        is_resized,
        settled,
    )
    record.photos.group = _named_groups(table, groups).tolist()
    # Blank twins match nothing, so equal pixels join too.
    record.marks.copy_set = _copy_sets(
        marks, pd.Series(copies, table.index).groupby(table.view).transform("min")
    )
    if marks.box.notna().any() or len(marks) != len(table):
        labels, classes = pd.factorize(marks.label, sort=True)
        features = _features(dataset.photos_of(marks, tuple(classes)))
        groups = pd.Series(groups, table.index)[marks.photo].to_numpy()
    if features is not None:
        likelier = likelier_labels(features, labels, groups)
        record.marks.suggestion = [classes[label] if label >= 0 else "" for label in likelier]


def _features(photos: PhotoSet) -> np.ndarray | None:
    try:
        return photos.features("resnet18")
    except WeightsMissingError:
        return None


def _copy_sets(marks: pd.DataFrame, of_photos: pd.Series) -> list[int]:
    """On copies of one photo, the crops of a class are paired in their order."""
    is_crop = marks.box.notna()
    rank = marks.groupby(["photo", "label"]).cumcount().where(is_crop, 0)
    keys = [marks.photo.map(of_photos), marks.label.where(is_crop, ""), rank]
    return marks.groupby(keys).ngroup().groupby(marks.file).transform("min").tolist()


def _named_groups(table: pd.DataFrame, groups: np.ndarray) -> pd.Series:
    """A new photo may resemble a validation and a test specimen. Neither can move, so they stay
    two, and the new photo goes with the test one."""
    numbers = pd.Series(groups, table.index)
    is_val, is_test = table.split == "val", table.split == "test"
    apart = is_val & numbers.isin(numbers[is_test]) & ~table.group.isin(table.group[is_test])
    return table.group.groupby([numbers, apart]).transform("min")


def _by_photo(record: DatasetRecord, table: pd.DataFrame, values: pd.Series) -> list:
    return values.groupby(table.photo).first()[record.photos.id].tolist()


def split_anew(dataset: Dataset, wishes: pd.Series | None = None) -> None:
    """`wishes`, by photo, are the user's own split."""
    record, table = dataset.record, dataset.all_rows
    given = table.photo.map(wishes) if record.own_split and wishes is not None else ""
    split = first_split(table.assign(split=given), record.shares, record.seed)
    record.photos.split = _by_photo(record, table, split)
    record.split_id = fingerprint(sorted(zip(table.file, split, strict=True)))


def _split_added(dataset: Dataset, wishes: pd.Series) -> None:
    """No held-out photo moves, and no photo is held out whose specimen has been trained on."""
    record, table = dataset.record, dataset.all_rows
    is_new = table.split == ""
    wished = wishes.reindex(table.photo, fill_value="").set_axis(table.index)
    follows = table.group.isin(table.group[~is_new]) & wished.isin(HELD_OUT)
    # New shots of one specimen under both val and test all go to test.
    to_test = wished.eq("val") & table.group.isin(table.group[wished == "test"])
    given = table.split.mask(is_new, wished.mask(to_test, "test").mask(follows, ""))
    split = deal_parts(table.assign(split=given), record.shares, record.seed)
    record.photos.split = _by_photo(record, table, split)


def _split_notes(wishes: pd.Series, parts: pd.Series) -> list[str]:
    counts = ", ".join(f"{count:,} {part}" for part, count in parts.value_counts().items())
    notes = [f"They went to: {counts}."] if counts else []
    if overruled := ((wishes != "") & (wishes != parts)).sum():
        notes.append(
            f"{counted(overruled, 'photo')} could not go where your own split says, since the "
            "same specimen lies in another part."
        )
    elif (wishes != "").any():
        notes.append("Your own split was kept.")
    return notes
