"""The reference pages are current, and hold every command and public name."""

import re
import runpy
from pathlib import Path

import pytest

import earthdog
from earthdog.cli import app

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def headings(page):
    return set(re.findall(r"(?m)^#+ `?([^`\n]+)", (DOCS / page).read_text("utf-8")))


def test_the_pages_are_what_the_code_says():
    for path, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run python scripts/reference.py"


def test_every_command_has_a_section():
    commands = {f"earthdog {name}" for name in app if not name.startswith("-")}
    assert "earthdog plan" in commands
    assert commands - headings("commands.md") == set()


def test_every_export_has_a_section():
    assert set(earthdog.__all__) - headings("python.md") == set()


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_every_name_that_a_page_imports_has_a_section(page):
    imports = re.findall(r"(?m)^from (earthdog\S*) import (.*)", page.read_text("utf-8"))
    names = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert names - headings("python.md") == set()
