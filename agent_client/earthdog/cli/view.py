"""`earthdog view`."""

from pathlib import Path

import earthdog
from earthdog.cli.flags import Json, Server
from earthdog.cli.output import print_json, print_result
from earthdog.output.progress import console


def view(
    run: Path,
    other: Path | None = None,
    /,
    *,
    episode: int | None = None,
    out: Path | None = None,
    server: Server = None,
    json: Json = False,
) -> None:
    """Write one page that plays a run in a browser.

    Parameters
    ----------
    run
        The folder of a run or a plan.
    other
        Another run, to show beside it on the episodes that both have.
    episode
        One episode's number. By default as many as fit.
    out
        The file to write. By default view.html in the run's folder.
    """
    result = earthdog.view(run, other, episode=episode, out=out, server=server)
    if json:
        print_json(result)
    else:
        print_result({"page": result["page"], "episodes": result["episodes"]}, False)
    for note in result["notes"]:
        console.print(note)
