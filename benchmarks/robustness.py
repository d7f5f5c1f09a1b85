"""`pretrained` beside `scripted` on other ground, another machine and a noisy sensor.

Each row is the same 30 test episodes in random soils, which neither policy is told.
"""

import tempfile
from typing import Any

import earthdog

CASES: dict[str, dict[str, Any]] = {
    "pile": {},
    **{shape: {"shape": shape} for shape in ("slope", "pit", "trench")},
    "5 t machine": {"machine": "5t"},
    "5 t machine, mixed shapes": {"machine": "5t", "shape": "mixed"},
    **{
        f"{cm} cm noise, 5 % dropped": {"noise_m": cm / 100, "dropout": 0.05}
        for cm in (2, 4, 6, 8, 10)
    },
    "occlusion": {"occlusion": True},
}


def cell(policy: str, settings: dict[str, Any]) -> str:
    with tempfile.TemporaryDirectory() as out:
        result = earthdog.evaluate("excavation", policy, domain="random", out=out, **settings)
    scores = result["domains"]["random"]
    overcut = scores["overcut_m3"] / scores["removed_m3"]
    return f"{scores['cleared']:.3f} | {scores['digs_to_90']:.1f} | {100 * overcut:.1f} %"


if __name__ == "__main__":
    print(
        "| | `cleared` | `digs_to_90` | overcut | `scripted`: `cleared` | `digs_to_90` | overcut |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, settings in CASES.items():
        print(f"| {name} | {cell('pretrained', settings)} | {cell('scripted', settings)} |")
