import csv

import numpy as np

from equiqml.papers._csv import write_csv


def test_numbers_keep_their_digits_and_text_stays_text(tmp_path):
    path = tmp_path / "new" / "table.csv"
    write_csv(path, [{"name": "=1+1", "gap": np.float64(-1 / 3)}, {"name": "a,b", "seed": 2}])
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["name", "gap", "seed"],
        ["'=1+1", repr(-1 / 3), ""],
        ["a,b", "", "2"],
    ]
