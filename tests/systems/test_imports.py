import ast

import benchmark
from tests.helpers import ROOT


def test_built_in_systems_import_only_what_a_plugin_may():
    files = [path for path in (ROOT / "systems").rglob("*.py") if path != ROOT / "systems/__init__.py"]
    imports = [
        node for path in files for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
    ]
    used = {(node.module, name.name) for node in imports if node.module.startswith("benchmark") for name in node.names}
    assert used and used <= {("benchmark", name) for name in benchmark.__all__}
