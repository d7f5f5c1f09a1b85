"""Reading the TOML files that users write."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from earthdog_api.errors import UserError

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, with top-level keys in snake case however they were typed."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of 1 MB for TOML: is it the right file?")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    keys = [key.lower().replace("-", "_") for key in table]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise UserError(f"{path} sets {twice[0]} twice: keep one")
    return dict(zip(keys, table.values(), strict=True))
