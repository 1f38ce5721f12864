"""What import-linter's contracts do not cover."""

import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]


def test_no_module_is_in_an_import_cycle():
    """The contract on siblings does not see a cycle between a package's `__init__` and its own modules."""
    graph = grimp.build_graph("stretto", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "stretto.flows.modes.act" in imports["stretto.flows.modes.perform"]  # within a function
    TopologicalSorter(imports).prepare()  # raises `CycleError`, which lists the cycle


def test_the_architecture_lists_the_layers_that_are_checked():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    checked = [contract["layers"] for contract in contracts if contract["type"] == "layers"]
    section = (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    listed = [
        [re.match(r"\w+(, \w+)*", row)[0].replace(", ", " | ") for row in block.strip().splitlines()]
        for block in section.split("```")[1::2]
    ]
    assert listed == checked
