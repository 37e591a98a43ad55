"""What import-linter cannot hold."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("trainmark", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 100


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("trainmark", "pandas numpy pydantic"),
        ("trainmark.launch.runner", "pandas numpy pydantic"),
        ("trainmark.workflow.invocation", "pandas numpy matplotlib"),
        ("trainmark.cli", "pandas numpy matplotlib"),
        ("trainmark.api", "tensorflow matplotlib"),
    ],
)
def test_imports_stay_light(module, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    )
    assert module in loaded.split()
    assert not set(heavy.split()) & set(loaded.split())
