"""`earthdog urdf`."""

from pathlib import Path

import earthdog
from earthdog.cli.flags import Server


def urdf(*, out: Path, machine: str = "13t", server: Server = None) -> None:
    """Write the URDF that the simulator uses for a machine.

    Parameters
    ----------
    out
        A new file.
    machine
        13t, 5t, or a TOML file of spec-sheet figures.
    """
    earthdog.export_urdf(out, machine, server)
    print(f"out: {out}")
