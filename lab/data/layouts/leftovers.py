"""Every file that was not used is listed with a reason, or stops the import if it holds labels."""

import re
from pathlib import PurePosixPath

from lab.data.layouts.contents import Contents
from lab.data.layouts.names import NameFiles
from lab.data.sources import is_archive, size_of
from lab.errors import LabError
from lab.wording import counted

# About the photos or about a program, never about what the photos show.
HARMLESS_SUFFIXES = {
    *(".md", ".rst", ".pdf", ".html", ".htm", ".doc", ".docx", ".py", ".ipynb", ".sh", ".bat"),
    *(".xmp", ".aae", ".log", ".cache", ".md5", ".sha256", ".mov", ".mp4", ".avi", ".data"),
}
HARMLESS_STEM = re.compile(r"readme.*|licen[cs]e.*|changelog|citation|.*sums?|sample_submission")
LABEL_STEM = re.compile(r"(.*[\W_])?(labels?|annotations?|ground.?truth|gt|instances)([\W_].*)?")
SPREADSHEETS = {".xls", ".ods", ".numbers", ".xlsx", ".xlsb", ".parquet"}
NUMBER_ROWS = re.compile(r"(?:[\d.]++(?:[ ,\t]++[\d.]++){3,}+\s*+)++")  # boxes, most likely
SAMPLE_BYTES = 2**20


def account_for_rest(contents: Contents, name_files: NameFiles, may_ignore: str) -> None:
    """`may_ignore` is any choice of the user's that overrules the labels in those files."""
    classes = {entry.label for entry in contents.listing.entries}
    name_lists = {names.file: set(names.by_number.values()) for names in name_files.all}
    suspects = []
    for name in contents.unused():
        if name in name_lists and name_lists[name] & classes:
            reason = "it repeats the class names"
        elif name not in name_lists and not _looks_like_labels(name, contents):
            is_packed = is_archive(name)
            reason = (
                "an archive; unpack it to import its photos"
                if is_packed
                else "neither a photo nor labels"
            )
        elif may_ignore:
            reason = f"not read, since {may_ignore}"
        else:
            suspects.append(name)
            continue
        contents.listing.set_aside[str(name)] = reason
    if suspects:
        first = min(suspects, key=lambda name: name in name_lists)
        why = contents.problems.get(first, "the lab does not know its format")
        if first in name_lists:
            why = "no label file uses its class names"
        more = f" (with {counted(len(suspects) - 1, 'other file')})" if len(suspects) > 1 else ""
        raise LabError(
            f"{first} looks like labels{more}, but {why}. Mend it or move it away; or to import "
            "without it, choose the layout (--layout)."
        )


def _looks_like_labels(name: PurePosixPath, contents: Contents) -> bool:
    suffix, stem = name.suffix.lower(), name.stem.casefold()
    is_harmless = suffix in HARMLESS_SUFFIXES or HARMLESS_STEM.fullmatch(stem) or is_archive(name)
    if is_harmless or not contents.others[name].exists():
        return False
    with contents.others[name].open("rb") as file:
        sample = file.read(SAMPLE_BYTES).replace(b"\0", b"").decode(errors="ignore")
    if '"photoTakenTime"' in sample:  # Google Photos writes one beside each photo.
        return False
    if suffix == ".txt" and NUMBER_ROWS.fullmatch(sample[:2000].rpartition("\n")[0] or sample):
        return True
    if "header" in contents.problems.get(name, "") or contents.matches(name.stem, name):
        return True
    if not size_of(contents.others[name]):
        return False
    in_label_folder = LABEL_STEM.fullmatch(name.parent.name.casefold())
    if (
        LABEL_STEM.fullmatch(stem)
        or in_label_folder
        or (suffix in SPREADSHEETS and name not in contents.problems)
    ):
        return True
    words = set(re.split(r"[\"'<>,;|\t\r\n]", sample)) | set(sample.split())
    named = {
        word for word in words if not word.strip().isdecimal() and contents.matches(word, name)
    }
    is_bare_list = all(contents.matches(line, name) for line in sample.splitlines() if line.strip())
    return len(named) >= min(2, len(contents.photos)) and not is_bare_list
