"""The largest input the lab accepts."""

from lab.storage import Settings

MAX_PIXELS = 250_000_000  # a photo; the largest phone sensors have 200 million
MAX_FILE_BYTES = 2**30
MAX_TABLE_BYTES = 512 * 2**20  # a label table or annotation file
MAX_CLASSES = 500


class Limits(Settings):
    member_bytes: int = MAX_FILE_BYTES
    unpacked_bytes: int = 100 * 2**30
    files: int = 500_000
    # Past a gigabyte, an archive that unpacks to this many times its size is a zip bomb.
    expansion: int = 200
