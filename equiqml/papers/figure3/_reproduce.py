"""Figure 3 of arXiv 2603.22964 as one call."""

import functools
import os
import statistics
from concurrent.futures import Executor
from pathlib import Path
from types import MappingProxyType

from equiqml._core import PNG, check_choice, check_count, replacing_run
from equiqml.papers._csv import write_csv
from equiqml.papers._folder import claim_folder
from equiqml.papers.figure3._result import GAPS, Figure3Result
from equiqml.papers.figure3._settings import ARCHITECTURES, LARGEST_SEED, MODES, RUNS
from equiqml.sweeps import sweep
from groups import require_memory

_BYTES_PER_RUN = 1024


def reproduce_figure3(
    architecture: str,
    *,
    mode: str = "published",
    runs: int = RUNS,
    first_seed: int = 0,
    gap: str = "squared",
    regularise: bool = True,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    executor: Executor | None = None,
    progress: bool = True,
) -> Figure3Result:
    """Train many models on eight states each, and correlate their gap with their complexity.

    Args:
        architecture: "dynamic-pqc" or "qcnn", the two panels of the figure.
        mode: "published" does what produced the figure, and "described" what the paper's text says.
        runs: The number of models. Each has its own seed, which fixes its data, start and λ.
        first_seed: The seeds count up from here.
        gap: "squared" is the paper's. "zero-one" is a control: the gap that the theorems bound.
        regularise: False is the other control: training never sees the complexity.
        out: A folder for the table, the plots and the finished runs, from which the same call
            goes on after an interruption.
        force: Start afresh, in place of an earlier run in `out`.
        executor: Where the runs take place, as in `sweep`. The results do not depend on it.
        progress: Whether to draw a bar on standard error.
    """
    check_choice("architecture", architecture, ARCHITECTURES)
    check_choice("mode", mode, MODES)
    check_choice("gap", gap, GAPS)
    if not isinstance(regularise, bool):
        raise TypeError(f"`regularise` must be True or False, but got {regularise!r}.")
    seeds = _seeds(check_count("first_seed", first_seed, 0), check_count("runs", runs, 2))
    if out is not None:
        claim_folder(out, panel_files(architecture), force)
    from equiqml.papers.figure3._run import timed_run  # loads numba

    results = sweep(
        functools.partial(timed_run, architecture=architecture, mode=mode, regularise=regularise),
        seeds,
        executor=executor,
        checkpoint=None if out is None else Path(out, f"{architecture}.jsonl"),
        progress=progress,
    )
    rows = tuple(MappingProxyType(result["row"]) for result in results)
    seconds = statistics.median(result["seconds"] for result in results)
    result = Figure3Result(architecture, mode, gap, regularise, rows, seconds)
    if out is not None:
        with replacing_run(out, panel_files(architecture)) as stage:
            _write(result, stage)
    return result


def panel_files(architecture: str) -> dict[str, bytes]:
    """The name and kind of each file that one panel leaves beside its checkpoint."""
    plots = [architecture, "qcnn-f1"] if architecture == "qcnn" else [architecture]
    return {f"{architecture}.csv": rb"seed,lambda,"} | {f"{name}.png": PNG for name in plots}


def _seeds(first: int, runs: int) -> range:
    require_memory(f"A table of {runs} runs", runs, itemsize=_BYTES_PER_RUN, remedy="Lower `runs`.")
    if first + runs - 1 > LARGEST_SEED:
        raise ValueError(f"Seeds end at {LARGEST_SEED}, but `first_seed` and `runs` go past that.")
    return range(first, first + runs)


def _write(result: Figure3Result, folder: Path) -> None:
    write_csv(folder / f"{result.architecture}.csv", result.rows)
    result.plot().savefig(folder / f"{result.architecture}.png", dpi=150)
    if "figure-f1" in result.correlations:
        result.plot(rescaled=True).savefig(folder / f"{result.architecture}-f1.png", dpi=150)
