import base64
import gzip
import json
import re
from pathlib import Path

import pytest

import earthdog


def _held(page):
    """What a page holds of each episode, by its number."""
    options = re.findall(
        r'<option value="(\d+)" data-packed="(.*?)"', Path(page).read_text("utf-8")
    )
    return {int(n): json.loads(gzip.decompress(base64.b64decode(text))) for n, text in options}


@pytest.fixture
def held():
    return _held


@pytest.fixture(scope="session")
def tested(server, tmp_path_factory):
    """Gives the run of a test, which is made once."""
    folder = tmp_path_factory.mktemp("tested")

    def run(task, policy, **options):
        out = folder / "-".join(map(str, [task, policy, *options.values()]))
        if not out.exists():
            earthdog.evaluate(task, policy, out=out, server=server, **{"episodes": 1} | options)
        return out

    return run
