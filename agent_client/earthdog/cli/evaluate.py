"""`earthdog eval` and `earthdog collect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import earthdog
from earthdog.cli.flags import ConfigFile, Flatten, Json, Server, given
from earthdog.cli.output import print_json, print_result, print_table, stdout_reserved
from earthdog.cli.tasks import NAMES, settings_flags
from earthdog.options.config import Config
from earthdog.output.progress import console
from earthdog.playing.config import PlayConfig

Task = Annotated[str, Parameter(help=f"{', '.join(NAMES)}, or the id of one version.")]
Policy = Annotated[
    str,
    Parameter(help="A run's folder, module:name, or one of the task's own, such as scripted."),
]
Domains = Annotated[
    list[str] | None, Parameter(help="A name or a TOML file. It may repeat. Also --soil.")
]
if TYPE_CHECKING:
    Settings = Config | None
else:
    Settings = Annotated[settings_flags() | None, Flatten]
Out = Annotated[Path, Parameter(help="The folder for the new run.")]


def evaluate(
    task: Task,
    /,
    *,
    policy: Policy,
    domain: Domains = None,
    out: Out | None = None,
    flags: Annotated[PlayConfig | None, Flatten] = None,
    settings: Settings = None,
    config: ConfigFile = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """Score a policy that is not told the domain."""
    options = given(flags, settings)
    with stdout_reserved():
        result = earthdog.evaluate(
            task, policy, out=out, domain=domain, server=server, config=config, **options
        )
    if json:
        print_json(result)
    else:
        print_table([{"domain": name, **row} for name, row in result["domains"].items()])
        console.print(f"logged to {result['run']}")


def collect(
    task: Task,
    /,
    *,
    policy: Policy,
    out: Out,
    domain: Domains = None,
    flags: Annotated[PlayConfig | None, Flatten] = None,
    settings: Settings = None,
    config: ConfigFile = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """Log a policy's episodes without training, in random domains unless told."""
    options = given(flags, settings)
    with stdout_reserved():
        result = earthdog.collect(
            task, policy, out=out, domain=domain, server=server, config=config, **options
        )
    print_result(result, json)
