"""The task of telling who has won a game of tic-tac-toe."""

import itertools

import numpy as np

import groups
from equiqml.data import Dataset
from equiqml.datasets._sampling import draw_balanced, start_task

_GRID = np.arange(9).reshape(3, 3)
_LINES = np.array([*_GRID, *_GRID.T, _GRID.diagonal(), np.fliplr(_GRID).diagonal()])


def tic_tac_toe(*, samples: int = 1000, seed: int = 0) -> Dataset:
    """Positions in which nobody (class 0), crosses (1) or noughts (2) have three in a row.

    The class is uniform, and the position is uniform among the legal ones of that class. Wire
    3·row + column holds a square, angle-encoded as 2π/3 for a cross, −2π/3 for a nought and 0 if
    empty. These angles are the features. The class is invariant under `tic_tac_toe_group()`.

    >>> eq.datasets.tic_tac_toe(samples=100, seed=0)
    Dataset(100 state vectors on 9 qubits, 3 classes)
    """
    samples, rng = start_task(9, samples, seed)
    boards, winners = _legal_positions()

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        picked = rng.integers(len(boards), size=count)
        return boards[picked], winners[picked]

    drawn, labels = draw_balanced(draw, 3, samples, rng)
    return Dataset.from_features(drawn * (2 * np.pi / 3), labels, encoding="angle")


def tic_tac_toe_group() -> "groups.Group":
    """The rotations and reflections of the board, D4, as permutations of its nine wires.

    >>> eq.datasets.tic_tac_toe_group().order
    8
    """
    return groups.Group([np.rot90(_GRID).ravel().tolist(), np.fliplr(_GRID).ravel().tolist()])


def _legal_positions() -> tuple[np.ndarray, np.ndarray]:
    boards = np.array(list(itertools.product((-1, 0, 1), repeat=9)))
    line_sums = boards[:, _LINES].sum(axis=2)
    crosses_won, noughts_won = (line_sums == 3).any(axis=1), (line_sums == -3).any(axis=1)
    # Crosses start, and whoever moved last cannot have lost already.
    lead = boards.sum(axis=1)
    legal = ((lead == 1) & ~noughts_won) | ((lead == 0) & ~crosses_won)
    return boards[legal], (crosses_won + 2 * noughts_won)[legal]
