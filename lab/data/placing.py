"""From a mark as its label file gives it to its box and mask in the upright photo's pixels."""

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageOps

from lab.data.decode import QUARTER_TURNS, Decoded
from lab.data.layouts.listing import FRACTIONS, Entry
from lab.data.record import Box
from lab.errors import UnreadableError

MARK_COLOUR = "#E69F00"


def _frame_says(entry: Entry, photo: Decoded) -> str | None:
    """A quarter turn shows in the width and height that the label file states."""
    if photo.orientation not in QUARTER_TURNS or not entry.frame:
        return None
    leanings = [np.sign(width - height) for width, height in (entry.frame, photo.size)]
    if 0 in leanings:
        return None
    return "upright" if leanings[0] == leanings[1] else "stored"


def is_ambiguous(entry: Entry, photo: Decoded) -> bool:
    return entry.has_place and photo.orientation > 1 and not _frame_says(entry, photo)


def turned_note(count: str) -> str:
    return (
        f"EXIF turns {count}, and no file says which way up the marks were drawn. They were taken "
        "as drawn on the upright photo. If they miss the defects, import with --marks-on stored."
    )


def place(
    entry: Entry, photo: Decoded, marks_on: str | None
) -> tuple[Box | None, Image.Image | None]:
    """The mask covers the whole photo."""
    if not entry.has_place:
        return None, None
    is_stored = (_frame_says(entry, photo) or marks_on) == "stored"
    orientation = photo.orientation if is_stored else 1
    size = photo.size[::-1] if orientation in QUARTER_TURNS else photo.size
    frame = np.array(entry.frame or size)
    if entry.frame != FRACTIONS and size[0] != size[1] and (frame == size[::-1]).all():
        raise UnreadableError("the photo was turned after its marks were drawn")
    box = mask = None
    if entry.box:
        ends = (np.reshape(entry.box, (2, 2)) * size / frame).clip(0, size)
        if (ends[1] <= ends[0]).any():
            raise UnreadableError("the box is empty or outside the photo")
        box = _upright_box(ends, size, orientation)
    if entry.region:
        try:
            mask = entry.region(size, size / frame)
        except ValueError as error:
            raise UnreadableError(str(error)) from error
        mask.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(mask, in_place=True)
    return box, mask


def _upright_box(ends: np.ndarray, size: tuple[int, int], orientation: int) -> Box:
    """EXIF's eight orientations, as mirrorings of the stored x and y, then a swap of the two."""
    mirrored = [orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7)]
    ends = np.sort(np.where(mirrored, size - ends, ends), axis=0)
    left, top, right, bottom = (
        (ends[:, ::-1] if orientation in QUARTER_TURNS else ends).ravel().tolist()
    )
    return left, top, right, bottom


def draw_mark(
    image: Image.Image, size: tuple[int, int], box: Box | None, mask: Image.Image | None
) -> None:
    """On a smaller copy, `image`, of a photo of that size."""
    if mask:
        inside = (
            mask.convert("L")
            .resize(image.size, Image.Resampling.BOX)
            .point(lambda v: 255 * (v > 0))
        )
        rim = np.asarray(inside.filter(ImageFilter.MaxFilter(5))) > np.asarray(inside)
        image.paste(MARK_COLOUR, mask=Image.fromarray(rim))
    elif box:
        ends = np.reshape(box, (2, 2)) * image.size / size
        ImageDraw.Draw(image).rectangle(ends.ravel().tolist(), outline=MARK_COLOUR, width=4)
