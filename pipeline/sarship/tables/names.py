"""Column names, however they are spelled."""

import re
from functools import lru_cache


@lru_cache(4096)
def column_key(name: str) -> str:
    """`Length (m)`, `length_m` and `LENGTH-M` are one column."""
    return re.sub(r"[\W_]+", "", name.casefold())
