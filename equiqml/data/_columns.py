"""What the name of a column tells."""

import re

# What pandas, R and Spark call an index that they have read back or turned into a column.
_BY_PROGRAMS = re.compile(
    r"Unnamed: ?0([._].*)?|Unnamed\.\.0|level_\d|__index_level_\d__|\.\.\.1|_c0|[Rr]ow\.?names?"
)


def is_index_name(name: str) -> bool:
    """Whether only a program, writing an index, would give a column this name."""
    return _BY_PROGRAMS.fullmatch(name) is not None


def name_key(name: str) -> str:
    """What two spellings of one column's name share."""
    return re.sub(r"[\s_]+", " ", name.casefold()).strip("# ") or name
