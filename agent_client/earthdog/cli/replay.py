"""`earthdog replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import earthdog
from earthdog.cli.flags import Flatten, Json, Server, given
from earthdog.cli.log import own_damage_report, report_damage
from earthdog.cli.output import print_json, print_result, print_table
from earthdog.replay import NUM_ENVS, compare_domains, verify_replay
from earthdog.video import Film, film
from earthdog_api.errors import UserError
from earthdog_storage.run import is_real

if TYPE_CHECKING:
    from earthdog.earthworks.calibration.comparison import RecordingComparison


@own_damage_report()
def replay(
    run: Path,
    /,
    *,
    episode: int | None = None,
    verify: bool = False,
    domain: Annotated[list[str] | None, Parameter(name=["--domain", "--soil"])] = None,
    video: Path | None = None,
    look: Annotated[Film | None, Flatten] = None,
    num_envs: int = NUM_ENVS,
    server: Server = None,
    json: Json = False,
) -> int:
    """Re-simulate episodes: audit them, try another domain, or film.

    A real machine's run is dug again in the simulator, beside what was measured.

    Parameters
    ----------
    run
        The run's folder.
    episode
        One episode's number. By default all are replayed, and the first is filmed.
    verify
        Compare with the log, bit for bit. This is what happens with no other flag.
    domain
        A name or a TOML file: take the same actions there, and show the difference. May repeat.
    video
        Write an MP4 or GIF, in the domain given if there is one.
    num_envs
        How many episodes to replay at once.
    """
    if video and len(domain or ()) > 1:
        raise UserError("a video shows one domain: give --domain once")
    if look and not video:
        raise UserError(f"--{min(look.model_fields_set)} is for a video: add --video FILE")
    if is_real(run) and not (verify or video):
        if len(domain or ()) > 1 or episode:
            raise UserError("a recorded run is one episode, in one soil: give at most one --soil")
        _print_comparison(
            earthdog.compare_recording(run, domain[0] if domain else None, server), json
        )
        return 0
    result: dict[str, Any] = {}
    if video:
        options = given(look)
        result |= film(run, video, episode or 0, domain[0] if domain else None, server, **options)
    if domain:
        result |= compare_domains(run, domain, episode, num_envs, server)
    if verify or not result:
        result |= verify_replay(run, episode, num_envs, server)
    if json:
        print_json(result)
    else:
        print_result({k: v for k, v in result.items() if isinstance(v, int | str)}, False)
        if domain:
            print_table([{"domain": name, **means} for name, means in result["domains"].items()])
        if result.get("mismatches"):
            print(*result["where"], *result["other_versions"], sep="\n")
    return report_damage(result.get("damage", [])) or int(bool(result.get("mismatches")))


def _print_comparison(result: "RecordingComparison", as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    print_table(
        [
            {
                "step": dig["step"],
                **{
                    f"{side} {unit}": value
                    for unit, pair in (
                        ("m3", dig["volume_m3"]),
                        ("kN", dig["force_kn"]),
                        ("s", dig["seconds"]),
                    )
                    for side, value in pair.items()
                },
            }
            for dig in result["digs"]
        ]
    )
    print()
    totals = {
        "volume, m3": result["volume_m3"],
        "mean force, kN": result["force_kn"],
        "time, s": result["seconds"],
    }
    print_table([{f"in {result['soil']} soil": name, **total} for name, total in totals.items()])
    if pace := result["pace"]:
        print(f"\nthe machine's pace is {pace:.2f}: give that to `earthdog plan` as --pace")
