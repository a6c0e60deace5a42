"""A dataset's files: the user's originals, and the views of them that networks and pages use."""

import hashlib
import secrets
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from lab.data.decode import STORED_PIXELS, decode, shrink
from lab.data.deep import Levels
from lab.data.encode import encode, encode_like, is_plain_jpeg, without_metadata
from lab.data.limits import MAX_PIXELS
from lab.data.record import Box
from lab.data.regions import whole_pixels
from lab.errors import LabError, UnreadableError
from lab.storage import patiently

CONTEXT = 0.15  # of a box's size, added on each side of its crop
MIN_CROP_SIDE = 32
LOSSY = (".jpg", ".heif", ".webp")
FOLDERS = {"original": "photos", "view": "views", "file": "views", "mask": "masks"}  # by column


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def put_file(file: Path, content: bytes) -> None:
    """Whole or absent, even when two threads write it at once."""
    file.parent.mkdir(exist_ok=True)
    partial = file.with_name(f".{secrets.token_hex(8)}")
    try:
        partial.write_bytes(content)
        patiently(partial.replace, file)
    finally:
        partial.unlink(missing_ok=True)


def load_stored(file: Path) -> Image.Image:
    with Image.open(file, formats=("PNG", "JPEG")) as image:
        return image.convert("RGB")


def crop(image: Image.Image, box: Box) -> Image.Image:
    low, high = np.reshape(box, (2, 2))
    half = np.maximum((high - low) * (0.5 + CONTEXT), MIN_CROP_SIDE / 2)
    centre = (low + high) / 2
    left, top = np.floor(centre - half).clip(0).tolist()
    right, bottom = np.minimum(np.ceil(centre + half), image.size).tolist()
    return image.crop((left, top, right, bottom))


def view_name(view: Image.Image) -> str:
    digest = hashlib.sha256(repr(view.size).encode() + view.tobytes()).hexdigest()[:20]
    was_shrunk = view.width * view.height >= 0.98 * STORED_PIXELS
    return f"{digest}.{'jpg' if was_shrunk else 'png'}"


class Stored(NamedTuple):
    """The pixels behind one row of a dataset. The fields after `levels` are its columns."""

    folder: Path
    levels: Levels | None
    original: str
    link: str
    source: str
    width: int
    height: int
    box: Box | None
    mask: str
    file: str

    @property
    def is_lossy(self) -> bool:
        return self.original.endswith(LOSSY)

    @property
    def needs_view(self) -> bool:
        """A small whole photo is its own view."""
        return self.box is not None or self.width * self.height > STORED_PIXELS

    def content(self) -> bytes:
        """The user's file. It has their metadata, so it must never leave the lab as it is."""
        path = Path(self.link) if self.link else self.folder / "photos" / self.original
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            raise self._lost(f"is no longer at {path}") from None
        if self.link and digest_of(content) != self.original.partition(".")[0]:
            raise self._lost(f"was changed at {path} after it was linked")
        return content

    def _lost(self, how: str) -> LabError:
        return LabError(f"The photo {self.source} {how}. Put the file back, or exclude the photo.")

    def decoded(self, max_pixels: int = MAX_PIXELS) -> Image.Image:
        try:
            return decode(self.content(), max_pixels, self.levels)
        except UnreadableError as error:
            raise self._lost(f"cannot be read: {error}") from error

    def view(self) -> Image.Image:
        """At most STORED_PIXELS. One that is missing or damaged is made again."""
        if not self.needs_view:
            return self.decoded()
        with suppress(OSError, SyntaxError):
            return load_stored(self.folder / "views" / self.file)
        self.keep_view(shrink(self._cropped(self.box)) if self.box else self.decoded(STORED_PIXELS))
        return load_stored(self.folder / "views" / self.file)

    def keep_view(self, view: Image.Image) -> None:
        put_file(self.folder / "views" / self.file, encode(view, self.file.endswith(".png")))

    def full_size(self) -> Image.Image:
        """Upright: the whole photo, or the crop around the box."""
        if self.box is None:
            return self.decoded()
        return self.view() if self.file.endswith(".png") else self._cropped(self.box)

    def _cropped(self, box: Box) -> Image.Image:
        return crop(_whole(self._replace(box=None, mask="", file="")), box)

    def whole_mask(self) -> Image.Image | None:
        """Mode "1", the size of the upright photo."""
        if not self.mask:
            return None
        mask = Image.new("1", (self.width, self.height))
        with Image.open(self.folder / "masks" / self.mask, formats=["PNG"]) as piece:
            mask.paste(piece, whole_pixels(self.box)[:2] if self.box else (0, 0))
        return mask

    def exported(self) -> bytes:
        """At full size with no metadata: JPEG if the original was lossy, else PNG."""
        untouched = self.box is None and without_metadata(self.content())
        return untouched or encode(self.full_size(), lossless=not self.is_lossy)

    def exported_likewise(self, image: Image.Image) -> bytes:
        """Another image, in the format and at the compression that `exported` gives this one."""
        if self.box is None and is_plain_jpeg(content := self.content()):
            return encode_like(image, content)
        return encode(image, lossless=not self.is_lossy)


@lru_cache(maxsize=2)
def _whole(photo: Stored) -> Image.Image:
    """The crops of one photo are asked for in a row."""
    return photo.decoded()
