"""The manual's examples run, and its links lead somewhere."""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """A block that names a file is saved. Shell blocks that follow one another share a shell."""
    yield "import pathlib, subprocess"
    blocks = BLOCK.findall(page.read_text("utf-8"))
    for (language, file), group in itertools.groupby(blocks, lambda block: block[:2]):
        code = "".join(block[2] for block in group)
        if file:
            yield f"pathlib.Path({file!r}).write_text({code!r})"
        elif language == "sh":
            yield f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        else:
            yield code


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run_in_order(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(script_of(page)), "utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.Popen([sys.executable, "page.py"], cwd=tmp_path, env=env, process_group=0)
    try:
        assert process.wait() == 0
    finally:
        with contextlib.suppress(ProcessLookupError):  # A page that fails may leave its server.
            os.killpg(process.pid, signal.SIGKILL)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()
