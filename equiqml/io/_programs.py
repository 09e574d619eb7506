"""A saved model or plan as files of OpenQASM."""

import dataclasses
import json
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

from equiqml._core import check_choice, check_file, replacing, replacing_run
from equiqml.circuits import METHODS, circuit_cost, program, to_pennylane
from equiqml.devices import MeasurementPlan, measurement_plan
from equiqml.io._model_file import load, model_files, save
from equiqml.models import require_predictor
from groups import BoundWarning, DataWarning, read_group, warn

_PROGRAM = rb"(\s|//[^\n]*\n)*+OPENQASM"
_RULE, _PLAN = "rule.json", "exported-plan.equiqml"
_log = logging.getLogger("equiqml")


class Exported(NamedTuple):
    """What `equiqml export` prints: as text, and as JSON."""

    text: str
    values: dict[str, Any]


def export_saved(
    path: Path,
    *,
    method: str | None,
    state: bool,
    shots: int | None,
    twirl: str | None,
    dry_run: bool,
    out: Path | None,
) -> Exported:
    """A model's one program, or a plan's programs and rule. With `shots` a model becomes a plan."""
    loaded = require_predictor(load(path))
    is_plan = bool(loaded.shots)
    written = [] if out is None else [out] if is_plan else [out, out / _PLAN]
    if any(file.exists() and file.samefile(path) for file in written):
        raise ValueError(f"`--out` would overwrite the model {path}. Choose another path.")
    if dry_run and out is not None:
        warn("--out has no effect with --dry-run.", DataWarning)
    if shots is None and not is_plan:
        if twirl is not None:
            raise ValueError("--twirl belongs to a plan, so it needs --shots.")
        method = check_choice("--method", method or "gates", METHODS)
        return _of_model(loaded, method, state, dry_run, out)
    if state:
        raise ValueError("A plan gives a class, not a state. Leave out --state.")
    return _of_plan(as_plan(loaded, shots, method, twirl), dry_run, out)


def as_plan(
    loaded: Any, shots: int | None, method: str | None = None, twirl: str | None = None
) -> MeasurementPlan:
    """A saved plan as it is, or that of a saved model."""
    loaded = require_predictor(loaded)
    if loaded.shots:
        if method or twirl:
            raise ValueError("A saved plan has its circuits. Leave out --method and --twirl.")
        loaded.checked_shots(shots)
        return loaded
    if shots is None:
        raise ValueError("Counts belong to a plan. For a model's own, state its --shots.")
    rep = None if twirl is None else read_group(twirl, loaded.qubits_in).natural()
    return measurement_plan(loaded, shots, method=method, twirl=rep)


def _of_model(model: Any, method: str, state: bool, dry_run: bool, out: Path | None) -> Exported:
    state = state or model.classes is None  # Only classes can be written down as a measurement.
    bound = circuit_cost(model, method, as_measurement=not state)
    summary = {"method": method, "classes": model.classes, "class_names": model.class_names}
    if dry_run:
        return Exported(f"At most {bound}.", summary | {"cost": dataclasses.asdict(bound)})
    if out is not None:
        check_file(out, _PROGRAM)
    _log.info("Building at most %s.", bound)
    circuit = to_pennylane(model, method, as_measurement=not state)
    qasm, cost = program(circuit), circuit.cost
    if out is not None:
        replaces = out.is_file()
        with replacing(out, _PROGRAM) as file:
            file.write(qasm.encode())
        if replaces:
            _log.info("Replaced the earlier %s.", out)
    values = summary | {
        "cost": dataclasses.asdict(cost),
        "input_wires": circuit.input_wires,
        "output_wires": circuit.output_wires,
        "qasm": qasm,
    }
    return Exported(qasm.rstrip() if out is None else f"Wrote {out}: {cost}.", values)


def _of_plan(plan: MeasurementPlan, dry_run: bool, out: Path | None) -> Exported:
    cost: dict[str, Any] = {"cost": dataclasses.asdict(plan.cost)}
    if dry_run:
        return Exported(f"{plan.size}.", cost | {"shots": plan.shots})
    rule, programs = plan.rule() | cost, plan.to_openqasm()
    if out is not None:
        _write_folder(plan, rule, programs, out)
    pairs = zip(rule["circuits"], programs, strict=True)
    values = rule | {"circuits": [circuit | {"qasm": qasm} for circuit, qasm in pairs]}
    if plan.twirl is not None:
        warn(
            "The programs lack the random group element: see `before_each_shot` in the rule.",
            BoundWarning,
        )
    text = json.dumps(values, indent=2) if out is None else f"Wrote {out}: {plan.size}."
    return Exported(text, values)


def _write_folder(
    plan: MeasurementPlan, rule: dict[str, Any], programs: list[str], out: Path
) -> None:
    if out.suffix.lower() == ".qasm":
        raise ValueError(f"A plan is written to a folder, but --out names the file {out}.")
    # Padded, so that the names sort in the order of the circuits.
    width = len(str(len(programs) - 1))
    names = [f"circuit-{index:0{width}}.qasm" for index in range(len(programs))]
    earlier = [p.name for p in out.glob("*.qasm") if re.fullmatch(r"circuit-\d+", p.stem)]
    kinds = dict.fromkeys([*earlier, *names], _PROGRAM)
    with replacing_run(out, kinds | {_RULE: rb'\{\s*"rule"'} | model_files(_PLAN)) as stage:
        for name, qasm, circuit in zip(names, programs, rule["circuits"], strict=True):
            (stage / name).write_bytes(qasm.encode())
            circuit["program"] = name
        (stage / _RULE).write_bytes(json.dumps(rule, indent=2).encode() + b"\n")
        save(plan, stage / _PLAN, rows=False)
