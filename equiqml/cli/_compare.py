"""`equiqml compare`."""

from pathlib import Path
from typing import Annotated

import typer

from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit


def compare(
    data: Annotated[Path | None, typer.Argument(help=_options.DATA_HELP)] = None,
    group: Annotated[
        str | None,
        typer.Option(
            help="A name (S6, C4, D5, SU2), a lattice (4x4), "
            "generators ('XX,ZZ', '(0 1 2)') or a .json."
        ),
    ] = None,
    class_action: Annotated[
        str | None,
        typer.Option(
            help="For labels that move: `wires`, or each generator's permutation of the classes, "
            "as in '1,0,2; 1,2,0'."
        ),
    ] = None,
    label: _options.LabelOption = None,
    target: _options.TargetOption = None,
    scale: _options.ScaleOption = None,
    encoding: _options.EncodingOption = None,
    columns: _options.ColumnsOption = None,
    classes: _options.ClassesOption = None,
    pad_to: Annotated[
        int | None,
        typer.Option(min=1, help="Fill graphs up to this size; for mixed ones, the group's."),
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Test data, in the form of DATA.")] = None,
    test_fraction: Annotated[
        float | None,
        typer.Option(help="Without --test, hold out this share of DATA. By default 0.2."),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            help="Without DATA: connectivity (the default), cluster, tic-tac-toe, heisenberg, "
            "rod-or-disc, lmg or ising-shadows.",
            callback=_options.lower_case,
        ),
    ] = None,
    qubits: Annotated[int | None, typer.Option(min=1, help="The size of that task.")] = None,
    samples: Annotated[
        int | None, typer.Option(min=2, help="Its training samples, by default 2000.")
    ] = None,
    objective: Annotated[
        str | None,
        typer.Option(
            help="certificate (the default for classes), layerwise (the default with --hidden), "
            "logistic (the default with --network), cross_entropy or margin.",
            callback=_options.lower_case,
        ),
    ] = None,
    unlabelled: Annotated[
        str | None,
        typer.Option(help="Shape the noise: a file of other states, or without DATA their number."),
    ] = None,
    prior_fraction: Annotated[
        float, typer.Option(help="Learn a prior from this share of the training samples.")
    ] = 0.0,
    steps: Annotated[int, typer.Option(help="The number of training steps.")] = 1000,
    hidden: Annotated[
        str | None,
        typer.Option(metavar="2,2,...", help="Hidden layers: the qubits of each further register."),
    ] = None,
    network: Annotated[
        bool, typer.Option("--network", help="On chains, train the equivariant QCNN.")
    ] = False,
    max_weight: Annotated[
        int | None,
        typer.Option(min=1, help="Use a PauliReadout of strings on at most so many wires."),
    ] = None,
    margin: Annotated[
        float | None, typer.Option(help="The margin of the paper's own bounds, in --details.")
    ] = None,
    delta: _options.DeltaOption = 0.05,
    shots: _options.ShotsOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the draws, split and training.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the models, the plot and the report.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace results for other data or another group.")
    ] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Print every term, and what each symbol means.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Train an equivariant and a general model on the same data, and compare their bounds."""
    from equiqml.compare import (
        check_comparison_folder,
        chosen_problem,
        compare_models,
        require_same_problem,
    )

    inputs = [Path(path) for path in (data, test, data and unlabelled) if path]
    if out is not None:
        check_comparison_folder(out, inputs)
    else:
        _options.warn_unused("--force", force or None, "without --out")
    if as_json:
        _options.warn_unused("--details", details or None, "with --json, which holds every term")
    problem = chosen_problem(
        data,
        group,
        task=task,
        qubits=qubits,
        samples=samples,
        unlabelled=unlabelled,
        test_fraction=test_fraction,
        seed=seed,
        label=label,
        target=target,
        encoding=encoding,
        columns=_options.listed(columns),
        classes=_options.listed(classes),
        pad_to=pad_to,
        test=test,
    )
    if out is not None and not force:
        require_same_problem(out, problem.train.digest, problem.group.name)
    result = compare_models(
        problem.train,
        problem.group,
        problem.test,
        class_action=problem.class_action(class_action),
        objective=objective,
        unlabelled=problem.unlabelled,
        prior_fraction=prior_fraction,
        steps=steps,
        hidden=_options.whole_numbers("--hidden", hidden),
        network=network,
        max_weight=max_weight,
        margin=margin,
        delta=delta,
        shots=shots,
        scale=scale,
        seed=seed,
    )
    try:
        if out is not None:
            result.save(out, keep=inputs, force=force)
    finally:  # if the disk is full, the numbers at least are not lost
        emit(str(result.details() if details else result), result.to_dict(), as_json=as_json)
