"""A few of a source's photos with their marks drawn, to check before importing."""

from contextlib import suppress
from itertools import groupby

from lab.data.decode import read_photo
from lab.data.ingest import find_levels
from lab.data.layouts.listing import Listing
from lab.data.placing import draw_mark, is_ambiguous, place, turned_note
from lab.data.sources import Files, read_file
from lab.errors import UnreadableError

EXAMPLES = 6


def add_examples(listing: Listing, files: Files, marks_on: str | None) -> None:
    """One of each class first, then others from all over the source."""
    marks = {name: list(own) for name, own in groupby(listing.entries, lambda entry: entry.name)}
    firsts = {entry.label: entry.name for entry in reversed(listing.entries)}
    spread = list(marks)[:: 1 + len(marks) // EXAMPLES]
    names = list(dict.fromkeys([*(firsts[label] for label in sorted(firsts)), *spread]))[:EXAMPLES]
    levels, turned = find_levels([files[name] for name in names]), False
    for name in names:
        with suppress(UnreadableError):  # The import itself lists these.
            photo = read_photo(read_file(files[name]), levels=levels)
            for entry in marks[name]:
                draw_mark(photo.image, photo.size, *place(entry, photo, marks_on))
                turned |= is_ambiguous(entry, photo)
            labels = ", ".join(dict.fromkeys(entry.label for entry in marks[name]))
            listing.examples.append((photo.image, labels))
    if turned and not marks_on:
        listing.notes.append(turned_note("some of these photos"))
