"""`equiqml reproduce symmetry`."""

from pathlib import Path
from typing import Annotated

import typer

from equiqml.cli._output import JsonFlag, emit
from equiqml.cli._sweep_options import SchedulerOption, WorkersOption
from equiqml.papers import CHAINS, SAMPLES, reproduce_symmetry
from equiqml.sweeps import open_executor


def symmetry(
    task: Annotated[
        list[str] | None, typer.Option(help="connectivity or cluster; by default both.")
    ] = None,
    qubits: Annotated[int, typer.Option(help="The size of the register.")] = 6,
    samples: Annotated[
        list[int] | None,
        typer.Option(help="A sample size. Repeat for several; by default 100, 300, 1000, 3000."),
    ] = None,
    runs: Annotated[int, typer.Option(help="The number of seeds.")] = 3,
    steps: Annotated[int, typer.Option(help="The number of training steps.")] = 500,
    out: Annotated[
        Path, typer.Option(help="A folder for the table, the plot and finished runs.")
    ] = Path("symmetry"),
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Plot errors and bounds against the sample size, for a chain of subgroups."""
    with open_executor(workers, scheduler) as executor:
        results = reproduce_symmetry(
            [name.lower() for name in task or CHAINS],
            qubits=qubits,
            samples=samples or SAMPLES,
            runs=runs,
            steps=steps,
            out=out,
            executor=executor,
        )
    emit(str(results), results.to_dict(), as_json=as_json)
