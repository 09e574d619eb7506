"""What import-linter cannot see: circles of files, private names and the lazy export list."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import equiqml as eq

ROOT = Path(__file__).parents[1]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for path in [*ROOT.glob("equiqml/**/*.py"), *ROOT.glob("groups/**/*.py")]
}


def package_of(module):
    return "groups" if module.startswith("groups") else module.split(".")[1]


def test_no_files_import_each_other_in_a_circle():
    graph = defaultdict(set)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                graph[module] |= {node.module, *(f"{node.module}.{a.name}" for a in node.names)}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= graph.keys()


def test_no_package_imports_the_modules_inside_another():
    foreign = {
        (module, node.module)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        and re.fullmatch(r"(equiqml\.\w+|groups)\..+", node.module)
        and package_of(node.module) != package_of(module)
    }
    assert not foreign


def test_no_package_reads_the_private_attributes_of_another():
    defined, read = defaultdict(set), set()
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                defined[package_of(module)].add(node.name)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                defined[package_of(module)].add(getattr(node, "id", getattr(node, "attr", None)))
            elif isinstance(node, ast.Attribute) and node.attr[0] == "_" != node.attr[-1]:
                read.add((module, node.attr))
    documented = {"_replace", "_asdict", "_fields", "_exit"}  # of named tuples, and of os
    foreign = {(m, name) for m, name in read if name not in defined[package_of(m)] | documented}
    assert not foreign


def test_every_public_name_is_there_and_importing_the_package_loads_none():
    assert all(getattr(eq, name).__name__.endswith(name) for name in eq.__all__)
    script = "import equiqml, sys; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_training_and_certifying_do_not_wait_for_pennylane():
    script = "import equiqml as eq, sys; eq.fit, eq.certify; print('pennylane' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("own", ["groups.py", "groups/__init__.py"])
def test_a_users_own_groups_module_is_named_as_the_cause(own, tmp_path):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("teams = []\n")
    run = subprocess.run(
        [sys.executable, "-c", "import equiqml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"{Path(own)} hides the package `groups`" in run.stderr
