"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object and nothing else.")]
Server = Annotated[
    str | None,
    Parameter(help="HOST:PORT of a server. By default EARTHDOG_SERVER, or else a private one."),
]
ConfigFile = Annotated[
    Path | None, Parameter(name="--config", help="A TOML file of options. Flags override it.")
]
Resume = Annotated[bool, Parameter(help="Go on from the run's last checkpoint.")]
Flatten = Parameter(name="*")
"""Makes a flag of each field of a Config."""
