"""The shape of the source."""

import ast
import graphlib

from truth import ROOT

SOURCE = ROOT / "src"


def test_no_import_cycle_hides_behind_a_lazy_import():
    files = {".".join(p.relative_to(SOURCE).with_suffix("").parts): p for p in SOURCE.rglob("*.py")}
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                graph[module] |= names & files.keys()
    assert graph["fitline.api"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files)
