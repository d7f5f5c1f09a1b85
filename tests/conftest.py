import contextlib
import importlib
import inspect
import itertools
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Tests must never reach a server that the developer's shell names.
for name in ("EARTHDOG_SERVER", "EARTHDOG_TOKEN", "EARTHDOG_CA"):
    os.environ.pop(name, None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to one worker, so that it is made only once."""
    for item in items:
        if {"trained", "digging", "herding"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def server():
    """The address of one real server, shared by the tests that do it no harm."""
    command = [sys.executable, "-m", "earthdog", "serve", "--address", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().removeprefix("listening on ").strip()
        process.terminate()


class Command:
    """Runs `earthdog` as a user would."""

    def __init__(self, folder, server):
        self.folder, self.env = folder, {**os.environ, "EARTHDOG_SERVER": server}

    def run(self, *arguments):
        command = [sys.executable, "-m", "earthdog", *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments):
        """The one line with which the command fails."""
        done = self.run(*arguments)
        assert done.returncode != 0
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr


@pytest.fixture
def cli(tmp_path, server):
    return Command(tmp_path, server)


def lacking(what):
    (pytest.fail if os.getenv("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def isolated():
    """Runs a command where loopback is the only network, and where nothing can outlive it."""
    command = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    if shutil.which("unshare") and shutil.which("ip"):
        links = subprocess.run([*command, "ip", "-j", "link"], capture_output=True)
        if not links.returncode and [link["ifname"] for link in json.loads(links.stdout)] == ["lo"]:
            return command
    return lacking("a network namespace that has only loopback")


@pytest.fixture(scope="module")
def browser(isolated, tmp_path_factory):
    """Chromium reaches for the network by itself, so it is isolated, and is driven by a pipe."""
    from playwright.sync_api import sync_playwright

    launcher = tmp_path_factory.mktemp("browser") / "chromium"
    command = [*isolated, shutil.which("chromium") or lacking("chromium")]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o700)
    software_3d = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=launcher, args=software_3d) as chromium,
    ):
        yield chromium


@pytest.fixture
def browse(browser):
    """Opens a file, once it is drawn. The test fails if it asks for anything or logs an error."""
    faults = []
    with contextlib.closing(browser.new_context(viewport={"width": 1000, "height": 700})) as window:
        window.set_default_timeout(120_000)
        window.on("console", lambda said: said.type == "error" and faults.append(said.text))
        window.on("weberror", lambda thrown: faults.append(str(thrown.error)))

        def open_file(path):
            page, address = window.new_page(), Path(path).absolute().as_uri()
            own = address, "data:", "blob:"
            page.on("request", lambda ask: ask.url.startswith(own) or faults.append(ask.url))
            page.goto(address)
            page.wait_for_selector("[aria-busy=false]")
            return page

        yield open_file
    assert faults == []


@pytest.fixture(scope="session")
def interrupted():
    """Runs an action with Ctrl-C at the nth call or return in our code. Says if it got that far."""

    def run(action, nth):
        moments = itertools.count()

        def count(frame, event, argument):
            ours = frame.f_globals.get("__name__", "").startswith("earthdog")
            if frame.f_code.co_flags & inspect.CO_GENERATOR:
                return  # Python drops what is raised as it discards one.
            if ours and event in ("call", "return", "c_return") and next(moments) == nth:
                raise KeyboardInterrupt

        sys.setprofile(count)
        try:
            action()
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(None)
        return False

    return run


@pytest.fixture(scope="session")
def disk_full_at():
    """While it is entered, no file of this process can grow past so many bytes."""

    @contextlib.contextmanager
    def limit(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limit


@pytest.fixture(scope="session")
def benchmark():
    """Imports a script from benchmarks/, so that the tests measure what the manual's tables do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        yield importlib.import_module
