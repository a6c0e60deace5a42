"""Small pieces of English."""


def counted(count: int, noun: str) -> str:
    """'1 photo', '1,200 photos', '3 classes'."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith(('s', 'x')) else 's'}"
