"""`earthdog estimator train` and `earthdog estimator predict`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import earthdog
from earthdog.cli.flags import ConfigFile, Flatten, Json, given
from earthdog.cli.output import print_json, print_table
from earthdog.digging.soil.config import FitConfig

app = App(name="estimator")


@app.command
def train(
    runs: Annotated[list[Path], Parameter(help="Runs of one digging task.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="The folder for the estimator.")],
    flags: Annotated[FitConfig | None, Flatten] = None,
    config: ConfigFile = None,
    json: Json = False,
) -> None:
    """Fit a soil estimator from logs alone, and score it on held-out episodes after ten digs."""
    result = earthdog.train_estimator(runs, out, config, **given(flags))
    if json:
        print_json(result)
        return
    parameters = earthdog.describe(earthdog.open_log(runs[0]).task.id).parameters
    names = {f"z{index}": parameter.name for index, parameter in enumerate(parameters)}
    print_table(
        [
            {
                "z": key if key in names else "",
                "parameter": (name := names.get(key, key)),
                "R2": result["r2"][key],
                "90 % interval covers": covers,
                "identified": "no" if name in result["unidentified"] else "yes",
            }
            for key, covers in result["coverage"].items()
        ]
    )


@app.command
def predict(
    run: Annotated[Path, Parameter(help="A run of a digging task.")],
    /,
    *,
    estimator: Annotated[
        Path | None, Parameter(help="A folder from `estimator train`. Earthworks needs none.")
    ] = None,
    episode: Annotated[int, Parameter(help="The episode's number.")] = 0,
    out: Annotated[Path | None, Parameter(help="Write the soil as a domain file.")] = None,
    json: Json = False,
) -> None:
    """Print an episode's soil in physical units, with 90 % intervals."""
    result = earthdog.predict_soil(run, estimator, episode, out)
    if json:
        print_json(result)
    elif "by_depth" in result:
        print(
            "strength: {kpa:.0f} kPa (90 % interval {low:.0f} to {high:.0f})".format_map(
                result["strength"]
            ),
            "at a bite of {bite_m} m, from {digs} digs\n".format_map(result),
        )
        print_table(result["by_depth"])
        print(f"\nsoil file: {out or 'add --out FILE to write one'}")
    else:
        print_table([{"parameter": name, **found} for name, found in result["soil"].items()])
