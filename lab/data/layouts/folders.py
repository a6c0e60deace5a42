"""Classes told by folder names or by file-name prefixes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath

from lab.data.layouts.contents import CONTAINERS, shared_start
from lab.data.layouts.listing import split_named
from lab.errors import LabError

Parts = tuple[str, ...]
Labels = dict[PurePosixPath, str]
CAMERA_FOLDER = re.compile(r"\d{3}[A-Z_][A-Z0-9_]{4}")  # as in DCIM/100APPLE
ABOUT_THE_SET = {"doc", "docs", "assets", "figs", "figures", "screenshots", "static", "thumbnails"}
STRAY_STEM = re.compile(r"(?i)(.*[\s_-])?(logo|banner|icon|favicon|teaser)([\s_-].*)?")
CAMERA_PREFIXES = {"img", "image", "dsc", "dscn", "dscf", "pxl", "photo", "p", "dji", "frame"}
# crack_012 or crack (3); crack12; crack_north-wall
PREFIX_PATTERNS = (r"(.+?)(?:[\s_.(-]+\d+\)?)+", r"(\D+)\d+", r"([^_]+)_.+")


def is_structural(folder: str) -> bool:
    return folder.casefold() in CONTAINERS or bool(split_named(folder))


def strays(photos: Iterable[PurePosixPath]) -> set[PurePosixPath]:
    """A few images that lie outside the dataset proper, such as those of its documentation."""
    photos = list(photos)
    sizes = Counter(name.parent for name in photos)
    found = {
        name
        for name in photos
        if (
            STRAY_STEM.fullmatch(name.stem)
            and sizes[name.parent] <= 2
            and not re.search(r"\d", name.stem)
        )
        or ABOUT_THE_SET & {part.casefold() for part in name.parent.parts}
    }
    return found if 3 * len(found) < len(photos) else set()


class Folders:
    """Which folders of a source name classes, and which only hold them or name a split."""

    def __init__(self, photos: Iterable[PurePosixPath]) -> None:
        self.photos = list(photos)
        self._children: dict[Parts, set[str]] = defaultdict(set)
        for parts in {name.parent.parts for name in self.photos}:
            for depth, part in enumerate(parts):
                self._children[parts[:depth]].add(part)
        self.telling = cache(self._telling)

    def _is_leaf(self, parts: Parts) -> bool:
        return all(child.casefold() in CONTAINERS for child in self._children.get(parts, ()))

    def _is_telling(self, parts: Parts) -> bool:
        """`test` or `Data` is a class where it holds photos beside folders of another sort."""
        if parts[-2:-1] == ("DCIM",) and CAMERA_FOLDER.fullmatch(parts[-1]):
            return False
        if not is_structural(parts[-1]):
            return True
        siblings = [s for s in self._children[parts[:-1]] if self._is_leaf((*parts[:-1], s))]
        splits = {split_named(sibling) for sibling in siblings}
        if parts[-1] not in siblings or (split_named(parts[-1]) and len(splits - {""}) > 1):
            return False
        return not all(map(is_structural, siblings)) or ("" in splits and len(splits) > 1)

    def _telling(self, folder: PurePosixPath) -> Parts:
        parts = folder.parts
        return tuple(part for n, part in enumerate(parts, 1) if self._is_telling(parts[:n]))

    @property
    def tell_photos_apart(self) -> bool:
        return len({self.telling(name.parent) for name in self.photos} - {()}) > 1

    def labels(self, class_level: int | None) -> Labels:
        """`class_level` counts from 1 among the folder levels that tell photos apart."""
        named = {name: self.telling(name.parent) for name in self.photos}
        if not (sizes := Counter(parts for parts in named.values() if parts)):
            return {}
        # Leading folders that every photo shares; a lone folder is a class, not a wrapper.
        wrapper = min(_wrapper_depth(set(sizes)), max(map(len, sizes)) - 1)
        below = Counter({parts[wrapper:]: size for parts, size in sizes.items() if parts[wrapper:]})
        level = wrapper + (class_level - 1 if class_level else _class_level(below))
        return {name: parts[level] for name, parts in named.items() if len(parts) > level}


def _wrapper_depth(folders: set[Parts]) -> int:
    """A photo that lies loose in a wrapper does not end it."""
    parents = {parts[:depth] for parts in folders for depth in range(len(parts))}
    return shared_start(*folders - parents)


def _class_level(sizes: Counter[Parts]) -> int:
    """The top level, unless the same names recur under it, as in site 1/crack, site 2/crack."""
    pairs = {parts[:2] for parts in sizes if len(parts) > 1}
    outer, inner = (sorted({pair[level] for pair in pairs}) for level in (0, 1))
    tops: Counter[str] = Counter()
    for parts, size in sizes.items():
        tops[parts[0]] += size
    if len(inner) < 2 or (is_series(inner) and not is_series(outer)):
        return 0
    largest, size = tops.most_common(1)[0]
    # One folder with nearly all the photos in subfolders may be the dataset, and the rest strays.
    may_be_wrapper = size > 0.9 * tops.total() and sum(top == largest for top, _ in pairs) > 1
    if not may_be_wrapper and (len(inner) == len(pairs) or len(outer) < len(tops)):
        return 0
    if is_series(outer) and not is_series(inner) and not may_be_wrapper:
        below: Counter[Parts] = Counter()
        for parts, size in sizes.items():
            below[parts[1:]] += size
        return 1 + _class_level(Counter({parts: n for parts, n in below.items() if parts}))
    raise LabError(
        f"The classes could be the folders {', '.join(sorted(tops)[:3])} or the folders "
        f"{', '.join(inner[:3])} inside them. Set the class level (--class-level) to 1 or 2."
    )


def is_series(names: list[str]) -> bool:
    return all(re.search(r"\d", name) for name in names) or len({name[:4] for name in names}) == 1


def prefix_labels(photos: Iterable[PurePosixPath]) -> Labels:
    labels = {}
    for name in photos:
        match = next(filter(None, (re.fullmatch(p, name.stem) for p in PREFIX_PATTERNS)), None)
        label = match[1].strip(" _-.") if match else ""
        if re.search(r"[^\W\d]", label) and label.casefold() not in CAMERA_PREFIXES:
            labels[name] = label
    # Prefixes that hardly repeat are just names.
    return labels if 2 <= len(set(labels.values())) <= 0.75 * len(labels) else {}
