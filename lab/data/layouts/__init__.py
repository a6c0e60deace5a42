"""Work out how a source labels its photos. Each file is used, or is listed with a reason."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from lab.data.decode import FORMAT_NAMES, is_photo
from lab.data.layouts.columns import MEANS_SOUND
from lab.data.layouts.contents import Contents
from lab.data.layouts.folders import (
    Folders,
    Labels,
    is_series,
    is_structural,
    prefix_labels,
    strays,
)
from lab.data.layouts.label_files import TITLES, merged, read_label_files
from lab.data.layouts.leftovers import account_for_rest
from lab.data.layouts.listing import NO_DEFECT, SYNTHETIC, UNNAMED, Entry, Listing
from lab.data.layouts.masking import from_masks_alone, with_masks
from lab.data.layouts.masks import Mask, find_masks
from lab.data.layouts.names import NameFiles
from lab.data.layouts.sheets import key_of
from lab.data.layouts.splits import held_out_first, listed_splits, split_of
from lab.data.limits import MAX_CLASSES
from lab.data.reading import Reading
from lab.data.sources import LABEL_SUFFIXES, Files
from lab.errors import LabError
from lab.wording import counted

OTHER_IMAGES = {".gif", ".avif", ".svg", ".psd", ".eps", ".dng", ".cr2", ".nef", ".arw", ".raw"}
NO_PHOTOS = f"No photos were found. A photo is a {FORMAT_NAMES} file."
GOOD, DEFECT = "good", "defect"  # for classes that the source gives no name


def find_photos(files: Files) -> Files:
    """Images in other formats count too, so that they are listed as unreadable."""
    return {
        name: path
        for name, path in files.items()
        if name.suffix.lower() in OTHER_IMAGES
        or (name.suffix.lower() not in LABEL_SUFFIXES and is_photo(path))
    }


def read_layout(files: Files, reading: Reading, own_name: str = "") -> Listing:
    """`own_name` is that of the source's folder or archive, which may itself be a class."""
    images = find_photos(files)
    masks, neither = find_masks(images)
    photos = {n: p for n, p in images.items() if n not in neither}
    for mask in masks:
        del photos[mask.name]
    if not photos:
        raise LabError(NO_PHOTOS)
    contents = Contents(photos, {n: p for n, p in files.items() if n not in images}, reading)
    contents.listing.set_aside |= {str(name): reason for name, reason in neither.items()}
    _Reader(contents, [mask for mask in masks if mask.photo in photos], own_name).read()
    return contents.listing


class _Reader:
    def __init__(self, contents: Contents, masks: list[Mask], own_name: str) -> None:
        self.contents, self.masks, self.own_name = contents, masks, own_name
        self.reading, self.listing = contents.reading, contents.listing
        self.name_files = NameFiles(contents)
        self.strays = strays(contents.photos)
        self.folders = Folders(name for name in contents.photos if name not in self.strays)

    def read(self) -> None:
        reading, listing = self.reading, self.listing
        if reading.label or reading.layout in ("folders", "prefix"):
            self.name_files.all = []  # A broken one must not stand in the way.
        splits = listed_splits(self.contents, self.name_files)
        found = {} if reading.label else self._label_files()
        entries = self._labelled(found)
        # A table with no labels, or one that repeats another format, still gives these.
        specimens: dict[PurePosixPath, str] = {}
        for entry in (entry for own in found.values() for entry in own):
            splits[entry.name] = held_out_first(splits.get(entry.name, ""), entry.split)
            specimens[entry.name] = specimens.get(entry.name) or entry.specimen
        listing.entries = [
            replace(
                entry,
                split=held_out_first(splits.get(entry.name, ""), split_of(entry)),
                specimen=specimens.get(entry.name, ""),
            )
            for entry in self._named(entries)
            if listing.set_aside.get(str(entry.name)) != SYNTHETIC
        ]
        account_for_rest(self.contents, self.name_files, self._overruling_choice())
        self._finish()

    def _overruling_choice(self) -> str:
        if self.reading.label:
            return "one class was given"
        if self.reading.labels:
            return "a label file was given"
        return "" if self.reading.layout == "auto" else f"the layout is {self.reading.layout}"

    def _label_files(self) -> dict[str, list[Entry]]:
        contents, given = self.contents, self.reading.labels
        if not given:
            return read_label_files(contents, self.name_files, self.folders.tell_photos_apart)
        if not given.is_file():
            raise LabError(f"There is no label file at {given}.")
        inside = (
            name for name, path in contents.others.items() if path.resolve() == given.resolve()
        )
        name = next(inside, PurePosixPath(given.name))
        contents.others[name] = given
        hidden = set(contents.unused()) - {name, *(names.file for names in self.name_files.all)}
        contents.used |= hidden
        found = read_label_files(contents, self.name_files, has_folders=False)
        contents.used -= hidden
        if not found:
            why = contents.problems.get(name, "it labels none of these photos")
            raise LabError(f"{given.name} cannot be used, since {why}.")
        return found

    def _labelled(self, found: dict[str, list[Entry]]) -> list[Entry]:
        listing, masks = self.listing, self.masks
        used = merged(found, self.contents)
        entries = [entry for own in used.values() for entry in own]
        if self.reading.label:
            listing.description = "one class"
            entries = [Entry(name, self.reading.label) for name in self.contents.photos]
        elif entries:
            listing.layout, listing.description = next(iter(used)), _description(used)
        elif failures := self._label_failures():
            raise LabError(f"The label files give no photo a class. For one, {failures[0]}.")
        elif masks and self._masks_give_classes():
            listing.layout, listing.description = "masks", "photos with masks"
            return from_masks_alone(masks, self.contents, self.name_files)
        elif self.reading.layout in ("auto", "folders", "prefix"):
            entries = [Entry(name, label) for name, label in self._labels_in_paths().items()]
        if masks:
            listing.description += f", with {counted(len(masks), 'mask')}"
        return with_masks(entries, masks, self.contents)

    def _label_failures(self) -> list[str]:
        aside = self.listing.set_aside.items() if self.contents.used else ()
        return [f"{name}: {why}" for name, why in aside if why.startswith(("listed", "unreadable"))]

    def _masks_give_classes(self) -> bool:
        """With no class folders; or with numbered folders, one for each part, of mixed photos."""
        if self.reading.layout != "auto" or self.reading.class_level:
            return False
        folders = {self.folders.telling(mask.photo.parent) for mask in self.masks}
        if not self.folders.tell_photos_apart:
            is_one_class = not any(mask.tones for mask in self.masks) and any(folders)
            return not is_one_class and not prefix_labels(self.folders.photos)
        mixed = {m.photo.parent for m in self.masks if m.tones} & {
            m.photo.parent for m in self.masks if not m.tones
        }
        return 2 * len(mixed) > len(folders) and is_series(["/".join(parts) for parts in folders])

    def _labels_in_paths(self) -> Labels:
        layout, listing, photos = self.reading.layout, self.listing, self.folders.photos
        by_folder = {} if layout == "prefix" else self.folders.labels(self.reading.class_level)
        by_prefix = {} if layout == "folders" else prefix_labels(photos)
        classes = set(by_folder.values())
        # An archive wraps its files in a folder of its own name, which says nothing.
        if by_prefix and classes <= {self.own_name}:
            listing.layout, listing.description = "prefix", "the class starts each file name"
            return by_prefix
        if (
            not by_folder
            and layout != "prefix"
            and self.own_name
            and not is_structural(self.own_name)
        ):
            by_folder = {name: self.own_name for name in photos if not name.parent.parts}
        listing.layout, listing.description = "folders", "one folder a class"
        if len(set(by_folder.values())) == 1:
            listing.description = "one folder, so one class"
            if by_prefix:
                self.contents.note("If the class starts each file name, choose --layout prefix.")
        return by_folder

    def _named(self, entries: list[Entry]) -> list[Entry]:
        """Give names to good photos, and to marks that have a place but no class."""
        listing, labels = self.listing, {entry.label for entry in entries}
        usual = [label for label in sorted(labels) if label.casefold() == GOOD]
        good = self.reading.good or listing.good or next(iter(usual), GOOD)
        if listing.layout not in ("folders", "prefix"):  # Good photos may lie apart, with no file.
            rest = self.contents.photos.keys() - {entry.name for entry in entries}
            in_good_folder = [
                name for name in rest if good.casefold() in map(str.casefold, name.parent.parts)
            ]
            entries = [
                *entries,
                *(
                    Entry(name, NO_DEFECT)
                    for name in in_good_folder
                    if str(name) not in listing.set_aside
                ),
            ]
        by_folder: Labels = {}
        if UNNAMED in labels and listing.layout != "masks" and self.folders.tell_photos_apart:
            by_folder = self.folders.labels(self.reading.class_level)

        def name_of(entry: Entry) -> str:
            if entry.label == UNNAMED:
                return by_folder.get(entry.name, DEFECT)
            return good if entry.label == NO_DEFECT else unicodedata.normalize("NFC", entry.label)

        named = [replace(entry, label=name_of(entry)) for entry in entries if entry.label.strip()]
        listing.good = good if any(entry.label == good for entry in named) else ""
        return sorted(named, key=lambda entry: entry.name)

    def _finish(self) -> None:
        listing, photos = self.listing, self.contents.photos
        if not listing.entries:
            layout = (
                "" if self.reading.layout == "auto" else f" in the {self.reading.layout} layout"
            )
            problems = (
                f" {name} was passed over: {why}." for name, why in self.contents.problems.items()
            )
            raise LabError(
                f"Found {counted(len(photos), 'photo')} but no labels{layout}."
                f"{next(problems, '')} Put each class in a folder of its own, or add a table "
                "with the columns 'file' and 'label'."
            )
        if (classes := len({entry.label for entry in listing.entries})) > MAX_CLASSES:
            raise LabError(
                f"Read as {listing.description}, there are {classes:,} classes, over the limit of "
                f"{MAX_CLASSES}. Choose another layout."
            )
        for name in sorted(photos.keys() - {entry.name for entry in listing.entries}):
            reason = "it lies outside the class folders" if name in self.strays else "no label"
            listing.set_aside.setdefault(str(name), reason)
        likely_good = [e.label for e in listing.entries if MEANS_SOUND.fullmatch(key_of(e.label))]
        if likely_good and not listing.good and not self.reading.label:
            self.contents.note(f"If {likely_good[0]} means no defect, say so with --good.")
        whole = Counter(entry.name for entry in listing.entries if not entry.box)
        if several := sum(count > 1 for count in whole.values()):
            self.contents.note(
                f"Several classes and no box: {counted(several, 'photo')}, counted under each."
            )
        if self.reading.group_by:
            listing.entries = _grouped(listing.entries, self.reading.group_by, self.contents)


def _description(used: dict[str, list[Entry]]) -> str:
    tables = sorted({str(entry.told_by) for entry in used.get("table", ())})
    titles = TITLES | {"table": f"labels in {', '.join(tables[:4])}"}
    has_boxes = any(entry.box for own in used.values() for entry in own)
    return " and ".join(titles[layout] for layout in used) + (
        ", with a crop for each box" if has_boxes else ""
    )


def _grouped(entries: list[Entry], pattern: str, contents: Contents) -> list[Entry]:
    """The pattern's groups name the specimen, or its whole match if it has none."""
    matches = {entry.name: re.search(pattern, str(entry.name)) for entry in entries}
    if not any(matches.values()):
        raise LabError(
            f"The pattern '{pattern}' is in no photo's path, such as {entries[0].name}. "
            "Give a regular expression for the part that names the specimen, such as clip\\d+."
        )
    if missed := sum(match is None for match in matches.values()):
        contents.note(f"The pattern '{pattern}' is not in the path of {counted(missed, 'photo')}.")
    return [
        replace(entry, clip="/".join(match.groups("")) or match[0])
        if (match := matches[entry.name])
        else entry
        for entry in entries
    ]
