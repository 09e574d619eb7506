"""`equiqml reproduce figure3`."""

from pathlib import Path
from typing import Annotated

import typer

from equiqml._core import check_folder
from equiqml.cli._output import JsonFlag, emit, say
from equiqml.cli._sweep_options import SchedulerOption, WorkersOption
from equiqml.papers import ARCHITECTURES, RUNS, panel_files, reproduce_figure3
from equiqml.sweeps import open_executor


def figure3(
    architecture: Annotated[
        str | None, typer.Option(help="dynamic-pqc or qcnn. By default both.")
    ] = None,
    mode: Annotated[
        str,
        typer.Option(help="published: what produced the figure. described: what the text says."),
    ] = "published",
    runs: Annotated[int, typer.Option(help="The number of models of each architecture.")] = RUNS,
    first_seed: Annotated[int, typer.Option(help="The seeds count up from here.")] = 0,
    gap: Annotated[
        str, typer.Option(help="squared, as in the paper, or zero-one as a control.")
    ] = "squared",
    regulariser: Annotated[bool, typer.Option(help="Train without it as a control.")] = True,
    out: Annotated[
        Path | None,
        typer.Option(
            help="A folder for the tables, the plots and finished runs, to resume from. "
            "By default figure3/MODE."
        ),
    ] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Reproduce Figure 3 of arXiv 2603.22964: the generalisation gap against the complexity."""
    mode = mode.lower()
    variant = ("" if regulariser else "-no-regulariser") + (
        f"-from-{first_seed}" if first_seed else ""
    )
    out = out or Path("figure3", mode + variant)
    chosen = list(ARCHITECTURES) if architecture is None else [architecture.lower()]
    if architecture is None:  # the second panel's files, before the first panel is trained
        check_folder(out, panel_files(chosen[1]))
    with open_executor(workers, scheduler) as executor:
        results = [
            reproduce_figure3(
                name,
                mode=mode,
                runs=runs,
                first_seed=first_seed,
                gap=gap.lower(),
                regularise=regulariser,
                out=out,
                executor=executor,
            )
            for name in chosen
        ]
    others = [file for name in ARCHITECTURES if name not in chosen for file in panel_files(name)]
    if kept := [name for name in others if (out / name).exists()]:
        say(f"Kept the other panel in {out}, which is from an earlier run: {', '.join(kept)}.")
    summaries = {result.architecture: result.to_dict() for result in results}
    summary = results[0].to_dict()
    if architecture is None:
        summary = {key: {name: one[key] for name, one in summaries.items()} for key in summary}
    text = "\n\n".join([*map(str, results), f"Tables and plots are in {out}"])
    emit(text, summary, as_json=as_json)
