"""Label files and archive names as text."""

import codecs
import re

from charset_normalizer import CharsetMatch, from_bytes

from lab.errors import LabError

# The menu on the page. `--encoding` takes any name that Python knows.
ENCODINGS = {
    "gb18030": "Chinese, simplified (GBK)",
    "cp950": "Chinese, traditional (Big5)",
    "cp932": "Japanese (Shift-JIS)",
    "cp949": "Korean",
    "cp1251": "Cyrillic (Windows)",
    "cp866": "Cyrillic (zip names)",
    "cp1250": "Central European (Windows)",
    "cp1252": "Western (Windows)",
}
# A Western code page reads any bytes. Other scripts then come out as runs of accents and signs.
GARBLED = re.compile(
    r"[^\0-\x7f]{3}|(?<![A-Za-z])[^\0-\x7f]{2}(?![A-Za-z])|[•—][^\0-\x7f]|[ƒ†‡ˆ‰‹˜¤¦¨¬¯¸─-▟]"
)


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is no known encoding; try gbk, shift_jis or cp1251") from None
    return name


def as_text(content: bytes, what: object, encoding: str | None, western: str = "cp1252") -> str:
    """Unicode, or else `encoding`, or else Western text. Anything else is refused by name."""
    legacy = codecs.lookup(encoding or western).name
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", legacy], threshold=1)
    reading = min(readings, key=_is_legacy, default=None)
    if reading is None or (_is_legacy(reading) and not encoding and GARBLED.search(str(reading))):
        raise LabError(
            f"{what} cannot be read as UTF-8 or {encoding or 'Western text'}. Name the encoding "
            "with --encoding (on the page, under Change the layout): gbk, shift_jis, cp1251, ..."
        )
    return str(reading)


def _is_legacy(reading: CharsetMatch) -> bool:
    return not any(name.startswith("utf") for name in reading.could_be_from_charset)
