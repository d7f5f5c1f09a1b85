"""One HTML file that holds all that it needs, for the viewer and the report alike."""

import base64
import dataclasses
import functools
import gzip
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from earthdog_storage.run import PathLike

_WEB = Path(__file__).with_name("web")


def render(template: str, paths: Iterable[PathLike], **values: Any) -> bytes:
    """`template` is a path within this package, to a file that extends `base.html`.

    A page is sent to others. So wherever it names one of `paths` that is absolute, it gives only
    the end of that.
    """
    absolute = {str(path): Path(path) for path in paths if Path(path).is_absolute()}
    ends = ends_of(absolute.values())
    names = {text: f"…/{ends[path]}" for text, path in absolute.items() if path.name}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB.parents[1]),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: _renamed(value, names) if type(value) is str else value,
    )
    templates.filters.update(pack=functools.partial(pack, names=names), data_url=_data_url)
    # With an import map, our modules import each other by name, and so need no bundler.
    modules = {js.name: _data_url(js.read_bytes(), "text/javascript") for js in _WEB.glob("*.js")}
    page = templates.get_template(template)
    html = page.render(values, plotly=Markup(get_plotlyjs()), modules=modules)
    return html.encode(errors="replace")


def ends_of(paths: Iterable[Path]) -> dict[Path, str]:
    """As little of each absolute path as tells it from the others."""
    whole, ends = set(paths), dict[Path, str]()
    for length in range(max((len(path.parts) for path in whole), default=0), 0, -1):
        counts = Counter(path.parts[-length:] for path in whole)
        tails = ((path, path.parts[-length:]) for path in whole)
        ends |= {path: Path(*tail).as_posix() for path, tail in tails if counts[tail] == 1}
    return ends


def pack(value: Any, names: Mapping[str, str] | None = None) -> str:
    """As text that `unpack` in data.js reads. A dataclass gains its class's name as `kind`."""
    text = json.dumps(value, default=_plain, separators=(",", ":"), allow_nan=False)
    quoted = {json.dumps(old)[1:-1]: json.dumps(new)[1:-1] for old, new in (names or {}).items()}
    return base64.b64encode(gzip.compress(_renamed(text, quoted).encode(), 4, mtime=0)).decode()


def _renamed(text: str, names: Mapping[str, str]) -> str:
    """The longest path that fits is taken, and none within a word, such as one of base 64."""
    if not (found := [re.escape(old) for old in names if old in text]):
        return text
    paths = "|".join(sorted(found, key=len, reverse=True))
    return re.sub(rf"(?<![\w/+])(?:{paths})", lambda match: names[match[0]], text)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {"kind": type(value).__name__, **vars(value)}
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, np.array(None))
    return array.tolist()


def _data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
