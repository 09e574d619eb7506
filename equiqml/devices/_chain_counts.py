"""How often each class comes up in one shot on a row of disjoint windows, which are correlated.

The windows are taken in turn. What is left of the state is kept apart for each tally so far.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from equiqml.circuits import Wires, on_wires
from equiqml.data import AbstractInputs, reversed_wires

_MOST_TALLIES = 200

Row = tuple[Wires, ...]
Tallied = dict[tuple[int, ...], np.ndarray]


def has_counts(chains: AbstractInputs, classes: int, row: Row) -> bool:
    """Whether `count_chances` serves. Only sizes and kinds decide."""
    if chains.kind == "shadows" or math.comb(len(row) + classes - 1, len(row)) > _MOST_TALLIES:
        return False
    return chains.is_product or chains.is_small or _is_swept(chains, row)


def count_chances(
    chains: AbstractInputs, effects: np.ndarray, row: Row
) -> tuple[np.ndarray, np.ndarray]:
    """The tallies (T, K), and their chances (N, T), for the effects (K, d, d) of a window."""
    if chains.is_product:
        found = [_of_product(chains[i : i + 1], effects, row) for i in range(len(chains))]
    elif _is_swept(chains, row):
        found = [_of_tensors(sites, effects, row) for sites in zip(*chains.tensors, strict=True)]  # type: ignore[attr-defined]
    else:
        found = [_of_dense(state, effects, row) for state in chains.dense()]
    chances = np.array([list(each.values()) for each in found]).real.clip(0)
    return np.array(list(found[0])), chances / chances.sum(axis=1, keepdims=True)


def _is_swept(chains: AbstractInputs, row: Row) -> bool:
    """Whether the chains are tensors, and no window goes round their ends."""
    return hasattr(chains, "tensors") and all(np.ptp(window) < len(window) for window in row)


def _with_window(tallied: Tallied, outcomes: Callable[[np.ndarray], Iterable[Any]]) -> Tallied:
    """`outcomes` gives what each class of one more window leaves of an array."""
    found: Tallied = {}
    for tally, array in tallied.items():
        for k, part in enumerate(outcomes(array)):
            later = (*tally[:k], tally[k] + 1, *tally[k + 1 :])
            found[later] = found.get(later, 0) + part
    return found


def _of_product(chain: AbstractInputs, effects: np.ndarray, row: Row) -> Tallied:
    tallied: Tallied = {(0,) * len(effects): np.ones(())}
    for window in row:
        is_forwards = len(window) == 1 or window[1] == (window[0] + 1) % chain.qubits
        state = chain.averaged_windows(np.array([window[0 if is_forwards else -1]]), len(window))
        state = state if is_forwards else reversed_wires(state)
        chances = effects.reshape(len(effects), -1) @ state[0].T.ravel()
        tallied = _with_window(tallied, chances.__mul__)
    return tallied


def _of_dense(state: np.ndarray, effects: np.ndarray, row: Row) -> Tallied:
    qubits = len(state).bit_length() - 1
    tallied = {(0,) * len(effects): state.reshape(*(2,) * qubits, -1)}
    for window in row:
        tallied = _with_window(tallied, lambda a, on=window: (on_wires(m, a, on) for m in effects))  # type: ignore[misc]
    if state.ndim == 1:
        return {tally: np.vdot(state, array) for tally, array in tallied.items()}
    return {tally: array.reshape(state.shape).trace() for tally, array in tallied.items()}


def _of_tensors(sites: tuple[np.ndarray, ...], effects: np.ndarray, row: Row) -> Tallied:
    """The arrays are left environments, (bra, ket)."""
    tallied: Tallied = {(0,) * len(effects): np.ones((1, 1))}
    windows, site = {min(window): window for window in row}, 0
    while site < len(sites):
        window = windows.get(site, (site,))
        block = functools.reduce(
            functools.partial(np.tensordot, axes=1), sites[site:][: len(window)]
        )
        block = block.transpose(0, *(wire - site + 1 for wire in window), len(window) + 1)
        block = block.reshape(len(block), -1, block.shape[-1])
        carried = functools.partial(_carried, block.conj().reshape(-1, block.shape[2]).T)
        if site in windows:
            kets = np.tensordot(effects[:-1], block, (2, 1)).swapaxes(1, 2)
            kets = np.concatenate([kets, (block - kets.sum(axis=0))[None]])
            tallied = _with_window(tallied, functools.partial(carried, kets))
        else:
            tallied = {tally: carried(block[None], array)[0] for tally, array in tallied.items()}
        site += len(window)
    return {tally: array[0, 0] for tally, array in tallied.items()}


def _carried(bra: np.ndarray, kets: np.ndarray, environment: np.ndarray) -> np.ndarray:
    """The environment one block further on, for each of the kets (R, left, physical, right)."""
    joined = environment[None] @ kets.reshape(*kets.shape[:2], -1)
    return bra[None] @ joined.reshape(len(kets), -1, kets.shape[3])
