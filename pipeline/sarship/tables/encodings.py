"""The encodings that people save tables in."""

import math

from charset_normalizer import from_bytes

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(content: bytes) -> str:
    """The first of `ENCODINGS` that fits: a guess by letter statistics garbles short tables."""
    fitting = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    return min((match.encoding for match in fitting), key=ENCODINGS.index, default="utf_8")
