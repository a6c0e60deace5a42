"""Files that the lab writes into the user's own folders replace only its earlier ones."""

import mmap
import re
from pathlib import Path

from lab.errors import LabError

# What each kind of output holds. A table that the user gave another column is theirs.
PREDICTIONS = rb"\A(\xef\xbb\xbf)?path,label,confidence,status,note"
PREDICTIONS += rb'(,p_[^,\r]*|,"p_([^"]|"")*")*(,defect_score,decision)?\r\n'
DEFECTS_FOUND = rb"\A(\xef\xbb\xbf)?path,label,score,x0,y0,x1,y1\r\n"
FINDINGS = rb"\A(\xef\xbb\xbf)?finding,path,label,split,row,set,detail\r\n"
SCORES = rb"\A(\xef\xbb\xbf)?(augmenter,classifier|encoder,mse|weight,factor),"
REPORT = rb"\A<!doctype html>(?s:.{,1000})\.figures \{ display: grid"
RUN = rb'"__metadata__":\{"defect-lab-run"'
ONNX = rb"\n\x07classes\x12.{1,3}\["  # the metadata entry, in protobuf


def check_replaceable(path: Path, signature: bytes) -> None:
    """Call it before the work, so that a refusal costs nothing."""
    if path.is_dir():
        raise LabError(f"{path} is a folder. Give the name of a file.")
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if re.search(signature, content, re.DOTALL) is None:
            raise LabError(
                f"{path} exists and is not an earlier output of this kind, so it is left alone. "
                "Choose another name."
            )


def prepare_report_folder(folder: Path) -> None:
    for name in ("results.csv", "per_class.csv"):
        check_replaceable(folder / name, SCORES)
    check_replaceable(folder / "report.html", REPORT)
    folder.mkdir(parents=True, exist_ok=True)
