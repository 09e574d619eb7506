"""A group from a line of text or a small JSON file."""

import functools
import json
import operator
import re
from pathlib import Path
from typing import Any

import numpy as np

from groups._automorphisms import automorphism_group
from groups._families import alternating, cyclic, dihedral, lattice, su2, symmetric, u1
from groups._generators import (
    MAX_QUBITS,
    check_qubits,
    describe_dim,
    register_size,
    warn_of_idle_first_wire,
)
from groups._group import Group
from groups._limits import require_memory
from groups._warn import SymmetryWarning, warn

_SIZED = {"s": symmetric, "c": cyclic, "d": dihedral, "a": alternating}
_UNSIZED = {
    "u1": u1,
    "su2": su2,
    "z2": lambda qubits: Group(["X" * qubits], name=f"Z2 ⟨{'X' * qubits}⟩"),
    "trivial": lambda qubits: Group(["I" * qubits], name="trivial"),
}
_LATTICE = r"lattice\s*\([^()]*\)|(?:lattice[\s:=_-]*\d+|\d+[x×]\d+)(?:[x×]\d+)*"
_NAME = rf"{_LATTICE}|[scda]_?(?:\d+|n)|u\(1\)|su\(2\)|u1|su2|z_?2|trivial"
_CYCLE = r"\([\d\s,]*\)"
_GENERATOR = rf"{_CYCLE}(?:\s*{_CYCLE})*|\[[\d\s,]*\]|[+-]?\b[IXYZixyz]+\b|\d+(?:[ ,]+\d+)*"
_KEYS = ("generators", "hermitian", "edges", "qubits", "name")
_MAX_FILE_BYTES = 2**26


def read_group(source: str | Path, qubits: int | None = None) -> Group:
    """The group that a name, a list of generators or a JSON file describes.

    Args:
        source: A name (`S6`, `C4`, `D5`, `A4`, `U1`, `SU2`, `Z2` for the flip of all spins,
            `trivial`), a lattice (`4x4`, `lattice(3x3, open)`) or a product of those (`SU2*C6`);
            generators as Pauli strings (`XX,ZZ`), permutations (`[1,0,2],[1,2,0]`) or cycles
            (`(0 1)(2 3), (0 1 2 3)`); or the path of a JSON file with `generators` or `edges`.
        qubits: The size of the register. A group of another size is refused.

    Examples:
        >>> eq.read_group("(0 1)(2 3), (0 1 2 3)").order
        8
        >>> eq.read_group("su2*c6")
        Group(SU(2)·C6 on 6 qubits)
    """
    if not isinstance(source, str | Path):
        raise TypeError(f"`source` must be text or a path, but got {source!r:.60}.")
    qubits = None if qubits is None else check_qubits("qubits", qubits)
    text = str(source).strip()
    if isinstance(source, Path) or text.lower().endswith(".json"):
        group = _from_file(Path(text), qubits)
    elif re.fullmatch(rf"(?:{_NAME})(?:\s*[x*×·]\s*(?:{_NAME}))*", text.lower()):
        group = _from_names(re.findall(_NAME, text.lower()), qubits)
    elif re.match(r'\{|\[\s*[\["]', text):
        group = _from_json(text, qubits)
    else:
        group = _from_generators(_split_generators(text), [], qubits)
    if qubits is not None and qubits != group.qubits:
        raise ValueError(
            f"The group {group.name} acts on {describe_dim(2**group.qubits)}, but the register "
            f"has {qubits}. Give a group on {describe_dim(2**qubits)}."
        )
    return group


def _from_names(names: list[str], qubits: int | None) -> Group:
    grids = {name: _lattice(name) for name in names if re.fullmatch(_LATTICE, name)}
    names = [name if name in grids else re.sub(r"[_()]", "", name) for name in names]
    sized = {name: int(name[1:]) for name in names if re.fullmatch(r"[scda]\d+", name)}
    size = next(iter([*sized.values(), *(grid.qubits for grid in grids.values())]), qubits)
    if size is None:
        raise ValueError(
            f"The group {names[0].upper()} exists on any number of qubits, so that number is "
            "needed too (`--qubits` on the command line)."
        )
    factors = [
        grids.get(name)
        or (_UNSIZED.get(name) or _SIZED[name[0]])(
            check_qubits(name.upper(), sized.get(name, size))
        )
        for name in names
    ]
    return functools.reduce(operator.mul, factors)


def _lattice(text: str) -> Group:
    words = re.findall(r"[a-z]+", re.sub(r"^lattice|(?<=[\d\s])x(?=[\d\s])", " ", text))
    ends = [word == "periodic" for word in words if word != "translations"]
    if {*words} - {"open", "periodic", "translations"} or re.search(r"[(x×,]\s*-|\.", text):
        raise ValueError(
            f"{text!r:.60} is not a lattice. Give its sides, then `open`, or `open` or `periodic` "
            "for each axis, and `translations` for those alone: 'lattice(4x6, open, periodic)'."
        )
    periodic = ends if len(ends) > 1 else all(ends)
    return lattice(_integers(text), periodic=periodic, point_group="translations" not in words)


def _split_generators(text: str) -> list[str]:
    found = re.findall(_GENERATOR, text)
    if not found or re.sub(rf"{_GENERATOR}|[\s,;]", "", text):
        raise ValueError(
            f"{text!r:.60} is not a group. Give a name (S6, C4, D5, A4, Z2, U1, SU2, trivial), "
            "a lattice ('4x4', 'lattice(3x3, open)'), "
            "generators ('XX,ZZ', '[1,0,2],[1,2,0]', '(0 1)(2 3), (0 1 2 3)') or a .json file."
        )
    return found


def _from_generators(
    generators: list[Any], hermitian: list[Any], qubits: int | None, name: str | None = None
) -> Group:
    """Cycles leave out the wires that they fix, so they take their size from the rest."""
    cycles = {
        index: _cycle_images(item)
        for index, item in enumerate(generators)
        if isinstance(item, str) and re.fullmatch(rf"(?:\s*{_CYCLE})+\s*", item)
    }
    items = [None if index in cycles else _entry(item) for index, item in enumerate(generators)]
    axes = [_entry(item) for item in hermitian]
    others = {f"generators[{k}]": item for k, item in enumerate(items) if k not in cycles}
    others |= {f"hermitian[{k}]": item for k, item in enumerate(axes)}
    wires = {wire for images in cycles.values() for wire in images}
    last, from_one = max(wires, default=0), min(wires, default=0) > 0
    size = register_size(others, None) if others else qubits or min(last + 1, MAX_QUBITS)
    if last >= size:
        raise ValueError(
            f"A cycle moves wire {last}, but {describe_dim(2**size)} have wires 0 to {size - 1}."
            + " Number the wires from 0." * from_one
        )
    if from_one and not others and qubits is None:
        warn_of_idle_first_wire("cycle", size)
    for index, images in cycles.items():
        items[index] = [images.get(wire, wire) for wire in range(size)]
    return Group(items, hermitian=axes, name=name)


def _cycle_images(text: str) -> dict[int, int]:
    images: dict[int, int] = {}
    for cycle in map(_integers, re.findall(_CYCLE, text)):
        for wire, image in zip(cycle, cycle[1:] + cycle[:1], strict=True):
            if wire in images:
                raise ValueError(
                    f"Wire {wire} occurs twice in {text!r:.60}. The cycles of one generator must "
                    "be disjoint, and commas go between generators."
                )
            images[wire] = image
    if all(wire == image for wire, image in images.items()) and re.search(r"\d\d", text):
        warn(
            f"{text!r:.60} moves nothing. Put spaces between the wires of a cycle, as in (0 1).",
            SymmetryWarning,
        )
    return images


def _integers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def _entry(item: Any) -> Any:
    """A permutation that is written as text, or a matrix of [re, im] pairs, as numbers."""
    if isinstance(item, str) and re.fullmatch(r"\[?[\d\s,]*\]?", item):
        return _integers(item)
    try:
        pairs = np.array(item, dtype=float)
    except (ValueError, TypeError, OverflowError):
        return item  # `Group` says what is wrong with it.
    return pairs @ [1, 1j] if pairs.ndim == 3 and pairs.shape[2] == 2 else item


def _from_file(path: Path, qubits: int | None) -> Group:
    require_memory(f"Reading {path}", path.stat().st_size, itemsize=1, limit=_MAX_FILE_BYTES)
    try:
        return _from_json(path.read_bytes(), qubits)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def _from_json(content: str | bytes, qubits: int | None) -> Group:
    try:
        spec = json.loads(content, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"The group is not valid JSON: {error}.") from None
    fields = _fields({"generators": spec} if isinstance(spec, list) else spec)
    own = check_qubits("qubits", fields["qubits"]) if "qubits" in fields else None
    if "edges" in fields:
        return _from_edges(fields["edges"], own, qubits, fields.get("name"))
    generators, hermitian = fields.get("generators", []), fields.get("hermitian", [])
    group = _from_generators(generators, hermitian, own or qubits, fields.get("name"))
    if own not in (None, group.qubits):
        raise ValueError(f"`qubits` is {own}, but the generators act on {group.qubits}.")
    return group


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keys in lower case. JSON itself would silently keep the last of two equal keys."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key.strip().lower() in fields:
            raise ValueError(f"The key {key!r:.40} occurs twice.")
        fields[key.strip().lower()] = value
    return fields


def _fields(spec: Any) -> dict[str, Any]:
    if not isinstance(spec, dict):
        raise ValueError(f"The group must be a JSON object or list, but is {spec!r:.40}.")
    fields = {key: value for key, value in spec.items() if value is not None}
    if unknown := [key for key in fields if key not in _KEYS]:
        raise ValueError(f"The key {unknown[0]!r:.40} is not one of {', '.join(_KEYS)}.")
    if ("edges" in fields) == ("generators" in fields or "hermitian" in fields):
        raise ValueError("The group needs either `generators` (or `hermitian`), or `edges`.")
    for key in ("generators", "hermitian", "edges"):
        if not isinstance(fields.get(key, []), list):
            raise ValueError(f"`{key}` must be a list, but is {fields[key]!r:.40}.")
    return fields


def _from_edges(edges: list[Any], qubits: int | None, register: int | None, name: Any) -> Group:
    import networkx as nx

    limit = qubits or MAX_QUBITS
    for index, edge in enumerate(edges):
        pair = isinstance(edge, list) and len(edge) == 2
        if not pair or any(isinstance(wire, bool) or wire not in range(limit) for wire in edge):
            raise ValueError(
                f"`edges[{index}]` must be a pair of wires from 0 to {limit - 1}, "
                f"but is {edge!r:.40}."
            )
    pairs = [(int(start), int(end)) for start, end in edges]
    if pairs and max(map(max, pairs)) + 1 == register:
        qubits = qubits or register
    if qubits is None and (not pairs or min(map(min, pairs)) > 0):
        raise ValueError("No edge touches wire 0. Number the wires from 0, or give `qubits`.")
    graph = nx.empty_graph(qubits or max(map(max, pairs)) + 1)
    graph.add_edges_from(pairs)
    graph.name = name
    return automorphism_group(graph)
