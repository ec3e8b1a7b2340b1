import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_package_imports_only_from_those_above_it():
    layers = re.findall(r"(?m)^  (\w+)/ ", (ROOT / "docs/architecture.md").read_text())
    packages = {path.parent.name for path in ROOT.glob("lib/dataworth/*/__init__.py")}
    assert packages == set(layers)
    for path in ROOT.glob("lib/dataworth/*/*.py"):
        imported = set(re.findall(r"from dataworth\.(\w+)", path.read_text()))
        assert not imported & set(layers[layers.index(path.parent.name) + 1 :]), path


def test_kernels_and_formulas_import_no_spark():
    sources = [
        path for path in ROOT.glob("lib/dataworth/*/*.py") if "\n@kernel" in path.read_text()
    ]
    modules = [f"{path.parent.name}.{path.stem}" for path in sources]
    modules += ["factorization.model", "valuation.measuring", "valuation.decisions"]
    imports = "".join(f"import dataworth.{module}; " for module in modules)
    subprocess.run(
        [sys.executable, "-c", f"import sys; {imports}assert 'pyspark' not in sys.modules"],
        check=True,
    )
