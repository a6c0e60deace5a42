"""Small pieces of English."""


def counted(count: int, noun: str) -> str:
    """'1 photo', '1,200 photos', '3 classes'."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith(('s', 'x')) else 's'}"


def duration(seconds: float) -> str:
    """Rounded as an estimate deserves."""
    if seconds < 90:
        return counted(max(10, int(round(seconds, -1))), "second")
    if seconds < 2 * 3600:
        return counted(round(seconds / 60), "minute")
    return counted(round(seconds / 3600), "hour")
