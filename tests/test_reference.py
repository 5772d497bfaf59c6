import importlib
import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert made == PAGE, "A public docstring or signature has changed. Run `make reference`."


def test_the_reference_has_every_name_that_a_package_declares():
    sections = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))
    stubs = (ROOT / "crohnlab").glob("*/__init__.pyi")
    for package in ["crohnlab.api", *(f"crohnlab.{stub.parent.name}" for stub in stubs)]:
        listed = set(re.findall(r"`(\w+)[(`]", sections[package]))
        assert set(importlib.import_module(package).__all__) <= listed, package
