"""The choices by which a user overrules how a source is read."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, PositiveInt, StringConstraints, field_validator

from lab.data.text import check_encoding
from lab.storage import Settings

Layout = Literal[
    "auto", "folders", "table", "prefix", "voc", "coco", "yolo", "labelme", "cvat", "label-studio"
]
Encoding = Annotated[str, AfterValidator(check_encoding)]
ClassName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Reading(Settings):
    layout: Layout = "auto"
    labels: Path | None = None  # a label file to use instead of any inside the source
    label: ClassName | None = None  # one class for every photo
    class_level: PositiveInt | None = None  # among the folder levels that tell photos apart
    good: ClassName | None = None  # the class of photos without a defect
    group_by: str | None = None  # a regular expression; equal matches in paths are one specimen
    encoding: Encoding | None = None  # of label files and archive names that are not Unicode
    # For photos that EXIF turns: which pixels the marks were drawn on, where no file says.
    marks_on: Literal["upright", "stored"] | None = None

    @field_validator("group_by")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error}); try clip\\d+") from None
        return pattern
