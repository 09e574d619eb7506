"""The code of the README and the docs runs, and so do the examples on models."""

import ast
import re
from pathlib import Path

import pytest

import equiqml as eq
from examples import deep_model, subgroups

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_a_page_runs_and_checks_a_claim(page):
    program = ast.parse("\n".join(PAGES[page]), page)
    claims = [node.test for node in program.body if isinstance(node, ast.Assert)]
    assert claims, "a page's code must assert something that its text says"
    assert not any(isinstance(claim, ast.Constant | ast.Name) for claim in claims)
    exec(compile(program, page, "exec"), {"__name__": "manual"})


def test_the_reference_lists_every_public_name():
    listed = re.findall(
        r"^::: (?:equiqml|groups)\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M
    )
    assert set(listed) - {"sklearn"} == set(eq.__all__)


def test_the_deep_model_learns_and_draws_three_plots(tmp_path):
    assert deep_model.main(samples=200, steps=200).risk < 0.3
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_the_largest_subgroup_has_the_best_certificate(tmp_path):
    certificates = subgroups.main(vertices=4, sizes=(300,), steps=150)
    assert min(certificates, key=certificates.get) == "S4"
    assert (tmp_path / "subgroups.png").exists()
