"""The experiments of both papers."""

from equiqml.papers._symmetry import CHAINS, SAMPLES, reproduce_symmetry
from equiqml.papers.figure3._reproduce import panel_files, reproduce_figure3
from equiqml.papers.figure3._settings import ARCHITECTURES, RUNS
from equiqml.papers.koopman._reproduce import EXPERIMENTS, reproduce_koopman

__all__ = [
    "ARCHITECTURES",
    "CHAINS",
    "EXPERIMENTS",
    "RUNS",
    "SAMPLES",
    "panel_files",
    "reproduce_figure3",
    "reproduce_koopman",
    "reproduce_symmetry",
]
