"""Reading the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from earthdog_api.errors import UserError

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, with top-level keys in snake case however they were typed."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of 1 MB for a TOML file: is it the right file?")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    keys = [key.lower().replace("-", "_") for key in table]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise UserError(f"{path} sets {twice[0]} twice: keep one")
    return dict(zip(keys, table.values(), strict=True))
