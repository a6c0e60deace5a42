"""A folder, zip or tar as a list of files, within limits and without system litter."""

import gzip
import lzma
import os
import shutil
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

from lab import progress
from lab.data.decode import SUFFIXES, is_photo
from lab.data.limits import MAX_FILE_BYTES, Limits
from lab.data.text import as_text
from lab.errors import LabError, UnreadableError
from lab.storage import scratch_folder

# Each file under its name inside the source, with forward slashes.
Files = dict[PurePosixPath, Path]
Member = tuple[str, int, Callable[[], IO[bytes] | None]]  # name, bytes, opener
LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "ehthumbs.db"}
LABEL_SUFFIXES = {".txt", ".xml", ".json", ".yaml", ".yml", ".names", ".csv", ".tsv", ".xlsx"}
ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
ZIP_UTF8_FLAG, ZIP_ENCRYPTED_FLAG = 0x800, 0x1
ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile),
    *(EOFError, zlib.error, lzma.LZMAError),
)


def is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in LITTER


def inner_name(name: str) -> PurePosixPath:
    """macOS spells accents decomposed; a name that is not UTF-8 keeps its bytes as escapes."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return PurePosixPath(unicodedata.normalize("NFC", text))


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0  # A link may lead nowhere.


def read_file(path: Path) -> bytes:
    if size_of(path) > MAX_FILE_BYTES:
        raise UnreadableError(f"over {_limit(MAX_FILE_BYTES)} a file")
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror) from error


def is_archive(name: PurePosixPath) -> bool:
    return name.name.lower().endswith(ARCHIVE_ENDINGS)


def is_label_file(source: Path) -> bool:
    return source.suffix.lower() in LABEL_SUFFIXES and source.is_file()


def folder_of_labels(file: Path) -> Path:
    """The photos lie with their label file, or one folder up, as from annotations/."""
    folder = file.absolute().parent
    has_photos = any(
        path.suffix.lower() in SUFFIXES or is_archive(PurePosixPath(path.name))
        for path in folder.rglob("*")
    )
    return folder if has_photos else folder.parent


def own_name(source: Path, files: Files) -> str:
    """What the user calls the source: its folder, or its archive less the ending."""
    if len(files) == 1 and source.is_file() and source in files.values():
        return ""
    return inner_name(
        source.resolve().name if source.is_dir() else source.name.partition(".")[0]
    ).name


@contextmanager
def open_source(
    source: Path, scratch: Path, limits: Limits, encoding: str | None = None
) -> Iterator[Files]:
    """An archive is unpacked inside `scratch`, as are those in a folder that has no photo."""
    source = source.expanduser()
    if source.is_dir():
        files = _walk(source, limits)
    elif not source.is_file():
        raise LabError(f"There is no folder or file at {source}.")
    elif source.stat().st_size == 0:
        raise LabError(f"{source.name} is empty.")
    else:
        files = {inner_name(source.name): source}
    if any(name.suffix.lower() in SUFFIXES for name in files) or (
        source.is_file() and is_photo(source)
    ):
        yield files
        return
    archives = [name for name in files if source.is_file() or is_archive(name)]
    with scratch_folder(scratch / "unpacked") as folder:
        for number, name in enumerate(archives):
            (place := folder / str(number)).mkdir()
            unpacked = _unpacked(files.pop(name), place, limits, encoding)
            prefix = (
                name.with_name(name.name.partition(".")[0])
                if len(archives) > 1
                else PurePosixPath()
            )
            files |= {prefix / inner: path for inner, path in unpacked.items()}
            used = sum(map(size_of, unpacked.values()))
            limits = limits.model_copy(
                update={
                    "unpacked_bytes": limits.unpacked_bytes - used,
                    "files": limits.files - len(unpacked),
                }
            )
        yield dict(sorted(files.items()))


def _unpacked(archive: Path, folder: Path, limits: Limits, encoding: str | None) -> Files:
    try:
        return _unpack(archive, folder, limits, encoding)
    except ARCHIVE_ERRORS as error:
        problem = "is cut short, damaged, or not a zip or tar archive"
        raise LabError(f"{archive.name} {problem}.") from error
    except NotImplementedError as error:
        advice = "Unpack it and import the folder."
        raise LabError(f"{archive.name} uses an unsupported compression. {advice}") from error


def _walk(root: Path, limits: Limits) -> Files:
    files: Files = {}

    def visit(folder: Path, ancestors: frozenset[Path]) -> None:
        if (real := folder.resolve()) in ancestors:  # a link that loops
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            path = Path(entry.path)
            if is_litter(entry.name):
                continue
            if entry.is_dir():
                visit(path, ancestors | {real})
            elif entry.is_file() or entry.is_symlink():
                files[inner_name(path.relative_to(root).as_posix())] = path
            if len(files) > limits.files:
                raise LabError(f"{root} holds more than the limit of {limits.files:,} files.")

    visit(root, frozenset())
    return dict(sorted(files.items()))


def _unpack(archive: Path, folder: Path, limits: Limits, encoding: str | None) -> Files:
    """Members are written under numbers, so no name in an archive ever reaches the disk."""
    files: Files = {}
    with _members(archive, encoding) as listed:
        members = list(_within_limits(listed, archive, limits, shutil.disk_usage(folder).free))
        for number, (name, _, opener) in enumerate(
            progress.track(members, len(members), "Unpacking")
        ):
            inner = inner_name(name.replace("\\", "/"))
            if ".." in inner.parts or PureWindowsPath(name).anchor:
                raise LabError(f"{archive.name} has a path that leads outside it: {name}")
            if any(map(is_litter, inner.parts)):
                continue
            if inner in files:
                inner = inner.with_stem(f"{inner.stem} ({number})")
            suffix = inner.suffix if inner.suffix[1:].isalnum() and len(inner.suffix) < 8 else ""
            files[inner] = folder / f"{number}{suffix}"
            stream: Any = opener()
            with stream, files[inner].open("wb") as target:
                shutil.copyfileobj(stream, target)
    return dict(sorted(files.items()))


def _within_limits(
    members: Iterator[Member], archive: Path, limits: Limits, free_bytes: int
) -> Iterator[Member]:
    """Judged from the headers alone; neither reader yields more bytes than a header states."""
    total, plausible = 0, max(2**30, limits.expansion * archive.stat().st_size)
    for count, member in enumerate(members, 1):
        name, size, _ = member
        total += size
        for exceeded, problem in (
            (count > limits.files, f"holds more than the limit of {limits.files:,} files"),
            (
                size > limits.member_bytes,
                f"holds {name}, over {_limit(limits.member_bytes)} a file",
            ),
            (total > limits.unpacked_bytes, f"unpacks to over {_limit(limits.unpacked_bytes)}"),
            (total > plausible, f"unpacks to over the limit of {limits.expansion} times its size"),
            (total > free_bytes, "unpacks to more than the free disk space"),
        ):
            if exceeded:
                raise LabError(f"{archive.name} {problem}.")
        yield member


def _limit(size: int) -> str:
    return f"the limit of {size / 2**20:,.0f} MB"


@contextmanager
def _members(archive: Path, encoding: str | None) -> Iterator[Iterator[Member]]:
    if not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            entries = [
                entry for entry in zipped.infolist() if not entry.filename.endswith(("/", "\\"))
            ]
            if any(entry.flag_bits & ZIP_ENCRYPTED_FLAG for entry in entries):
                raise LabError(f"{archive.name} needs a password. Unpack it and import the folder.")
            names = _zip_names(entries, archive, encoding)
            yield (
                (name, entry.file_size, partial(zipped.open, entry))
                for name, entry in zip(names, entries, strict=True)
            )
    else:
        with tarfile.open(archive, encoding=encoding or "utf-8") as tar:
            yield _tar_members(tar)


def _tar_members(tar: tarfile.TarFile) -> Iterator[Member]:
    yield from ((m.name, m.size, partial(tar.extractfile, m)) for m in tar if m.isfile())
    # tarfile takes a cut inside a header for the end; a whole archive closes with a zero block.
    stream: Any = tar.fileobj
    stream.seek(tar.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError


def _zip_names(entries: list[zipfile.ZipInfo], archive: Path, encoding: str | None) -> list[str]:
    """Names without the UTF-8 flag are in the packer's code page, or in UTF-8 all the same."""
    unflagged = [entry for entry in entries if not entry.flag_bits & ZIP_UTF8_FLAG]
    written = "\n".join(entry.orig_filename.replace("\n", " ") for entry in unflagged).encode(
        "cp437"
    )
    read = iter(
        as_text(written, f"The file names in {archive.name}", encoding, "cp437").split("\n")
    )
    return [entry.filename if entry.flag_bits & ZIP_UTF8_FLAG else next(read) for entry in entries]
