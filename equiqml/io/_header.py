"""Finding a table's delimiter and header in its first rows."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from equiqml.data import name_key
from equiqml.io._cells import looks_numeric

LABEL_NAMES = ("label", "labels", "class", "target")


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter that sets the most numbers apart. A comma loses ties: it may be decimal."""
    # Spaces also stand inside cells, so they count only on lines with no other delimiter.
    bare = [re.sub(r'"[^"]*"', "_", line).strip() for line in lines]
    spaced = [line for line in bare if " " in line and not re.search(r"[\t;|]|\D,|,\D", line)]

    def merit(delimiter: str) -> tuple[int, bool]:
        sample = spaced if delimiter == " " else lines
        rows = [line.replace('"', "").split(delimiter) for line in sample]
        numbers = sum(looks_numeric(cell.strip()) for row in rows for cell in row)
        return numbers, any(len(row) > 1 for row in rows)

    return max("\t;,| ", key=merit)


def is_comment(row: Sequence[str], delimiter: str) -> bool:
    """Whether a row starts with "# ". A cell that is only "#" heads a column of row numbers."""
    return row[0].startswith("# ") or (row[0] == "#" and (delimiter == " " or len(row) == 1))


def find_header(
    rows: Sequence[list[str]], delimiter: str, label_keys: Sequence[str], columns: Sequence[str]
) -> tuple[int, list[str]]:
    """The header's place among `rows`, and its names."""
    comments = len(list(itertools.takewhile(lambda row: is_comment(row, delimiter), rows)))
    rows = [_uncommented(row, delimiter) for row in rows]
    top = _header_row(rows, comments, label_keys, columns)
    return top, [" ".join(name.split()) for name in rows[top]]


def _uncommented(row: list[str], delimiter: str) -> list[str]:
    if not is_comment(row, delimiter):
        return row
    # np.savetxt writes its header as it was typed, whatever delimits the numbers.
    if delimiter != " " and len(row) > 1:
        return [row[0][2:], *row[1:]]
    text = " ".join(row)[2:]
    return re.split(r"[,;\t]", text) if re.search(r"[,;\t]", text) else text.split()


def _header_row(
    rows: Sequence[list[str]], comments: int, label_keys: Sequence[str], columns: Sequence[str]
) -> int:
    """The fullest row above the numbers, preferring those that name the label or all columns."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    numbers = [sum(map(looks_numeric, row)) for row in filled]
    widths = Counter(len(row) for row, count in zip(filled, numbers, strict=True) if count)
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    first_data = next((i for i in range(comments, len(rows)) if 2 * numbers[i] >= usual), len(rows))
    keys, wanted = [set(map(name_key, row)) for row in filled], set(map(name_key, columns))
    with_label = [i for i, row in enumerate(keys) if row.intersection(label_keys)]
    with_columns = [i for i, row in enumerate(keys) if wanted and wanted <= row]
    named = [i for i in with_columns if i < first_data] or [i for i in with_label if i < first_data]
    # Columns may be named by numbers, so the first row of numbers can still be the header.
    if with_columns[:1] == [first_data]:
        return first_data
    if first_data in with_label and not named:
        words = keys[first_data].intersection(label_keys)
        is_a_class = any(words & row for row in keys[first_data + 1 :])
        if not is_a_class and all(len(row) < max(2, usual) for row in filled[:first_data]):
            return first_data
    if first_data == 0:
        raise ValueError("Its first row holds numbers. Put a header that names the columns above.")

    widest = max(map(len, rows[first_data:] or rows))

    def merit(row: int) -> tuple[bool, bool, int]:
        is_sentence = len(filled[row]) > widest
        return not is_sentence, bool(named) and not numbers[row], len(filled[row])

    return max(named or range(first_data), key=merit)
