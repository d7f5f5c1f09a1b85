"""Trains the excavation paper's method, plans a foundation, and pens a flock.

python examples/demo.py [--steps N] [--episodes N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import earthdog

Done = subprocess.CompletedProcess[str]

METHOD, PICTURED_SOIL = "adversarial-iw", "hard-crumbly"
OTHERS = ("pretrained", "greedy", "scripted", "oracle")
SHOWN = {"removed_m3": 1, "overcut_m3": 3, "cleared": 3, "digs": 1, "digs_to_90": 1}
"""Scores, and their decimals."""

PLAN = (
    "plan survey.csv --design design.xml --keep-out garden.geojson --entry 499994,4099993 "
    "--soil firm-clay --out foundation"
)
HERD = (
    "eval flock --policy pretrained --field hill --dogs 3 --domain random --episodes 5 --out flock"
)
TEST = "eval excavation --policy {0} --label {0} --episodes {1} --out {0} --json"


def dig_a_pile(out: Path, tests: Iterator[Done], episodes: int, **options: int) -> None:
    """Trains, and then tests with the soil hidden, beside the `tests` of the other policies."""
    earthdog.train("excavation", out / "train", method=METHOD, preset="quick", **options)
    test = earthdog.evaluate(
        "excavation", out / "train", out=out / METHOD, episodes=episodes, label=METHOD
    )

    scores, pictures = {METHOD: test["domains"]}, {}
    for name, done in zip(OTHERS, tests, strict=True):
        scores[name] = json.loads(done.stdout)["domains"]
    for name in scores:
        images = next(earthdog.open_log(out / name).episodes(domain=PICTURED_SOIL)).observations
        pictures |= {"Before": images[0], f"{name}, {len(images) - 1} digs": images[-1]}

    print(f"{'soil':13} {'policy':14}", *(f"{key:>10}" for key in SHOWN))
    for soil in scores[METHOD]:
        for name in scores:
            cells = (f"{scores[name][soil][key]:10.{digits}f}" for key, digits in SHOWN.items())
            print(f"{soil:13} {name:14}", *cells)
    print(f"\n{episodes} episodes a soil. pretrained is our own method, spade, trained beforehand.")
    print(f"The agent trained just now: {out / 'train'}")
    earthdog.draw_ground(pictures).savefig(out / "site.png", dpi=120)
    earthdog.report(*(out / name for name in scores), out=out / "report")


def run(out: Path, command: str) -> Done:
    """Runs an earthdog command in the folder."""
    words = [sys.executable, "-m", "earthdog", *command.split()]
    done = subprocess.run(words, cwd=out, text=True, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done


def show(command: str, done: Done) -> None:
    print(f"$ earthdog {command}\n{done.stdout}{done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--steps", type=int, help="digs to train for, instead of the default")
    parser.add_argument("--episodes", type=int, default=3, help="test episodes in each soil")
    options = vars(parser.parse_args())

    Path("runs").mkdir(exist_ok=True)
    out = Path(
        "runs", Path(tempfile.mkdtemp("", time.strftime("demo-%Y%m%d-%H%M%S-"), "runs")).name
    )
    make_site = Path(__file__).absolute().with_name("make_site.py")
    subprocess.run([sys.executable, make_site], cwd=out, check=True)

    # Training keeps one core busy, so all the rest starts now, on another.
    with ThreadPoolExecutor(1) as meanwhile:
        planned, herded = (meanwhile.submit(run, out, command) for command in (PLAN, HERD))
        commands = (TEST.format(name, options["episodes"]) for name in OTHERS)
        tests = meanwhile.map(partial(run, out), commands)
        print("1. The paper's method learns to dig a pile, in soils that it is not told.\n")
        try:
            dig_a_pile(out, tests, **options)
        except BaseException:
            meanwhile.shutdown(cancel_futures=True)
            raise
        print("\n2. A whole foundation is planned from a survey and a design.\n")
        show(PLAN, planned.result())
        print("3. Three trained dogs herd 100 sheep into a pen.\n")
        show(HERD, herded.result())
    flock = earthdog.view(out / "flock")["page"]

    print("Open these in a browser:")
    print(f"  The diggers' scores:       {out / 'report/report.html'}")
    print(f"  A pile before and after:   {out / 'site.png'}")
    print(f"  The foundation, in 3D:     {out / 'foundation/view.html'}")
    print(f"  The dogs and their flock:  {flock}")


if __name__ == "__main__":
    main()
