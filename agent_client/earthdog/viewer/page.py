"""One HTML file that holds all that it needs, for the viewer and the report alike."""

import base64
import dataclasses
import functools
import gzip
import json
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from plotly.offline import get_plotlyjs

_WEB = Path(__file__).with_name("web")


def render(template: str, **values: Any) -> bytes:
    """`template` is a path within this package, to a file that extends `base.html`."""
    return _templates().get_template(template).render(values).encode(errors="replace")


def pack(value: Any) -> str:
    """As text that `unpack` in data.js reads. A dataclass gains its class's name as `kind`."""
    text = json.dumps(value, default=_plain, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {"kind": type(value).__name__, **vars(value)}
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, np.array(None))
    return array.tolist()


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB.parents[1]),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(pack=pack, data_url=_data_url)
    # With an import map, our modules import each other by name, and so need no bundler.
    modules = {js.name: _data_url(js.read_bytes(), "text/javascript") for js in _WEB.glob("*.js")}
    templates.globals.update(plotly=Markup(get_plotlyjs()), modules=modules)
    return templates


def _data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
