"""What import-linter's contracts do not cover."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_is_in_an_import_cycle():
    """The contract on siblings does not see a cycle between a package's `__init__` and its own modules."""
    graph = grimp.build_graph("stretto", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "stretto.flows.modes.act" in imports["stretto.flows.modes.perform"]  # within a function
    TopologicalSorter(imports).prepare()  # raises `CycleError`, which lists the cycle
