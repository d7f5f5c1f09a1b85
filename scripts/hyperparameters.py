"""Writes docs/hyperparameters.md from the options themselves: python scripts/hyperparameters.py."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from earthdog.digging.learning.config import BlueprintOptions, LearningConfig, MethodOptions
from earthdog.digging.learning.methods import METHODS
from earthdog.herding.config import AdaptiveOptions, TableOptions
from earthdog.herding.recipes import RECIPES
from earthdog.options.config import Config
from earthdog.registry import KITS
from earthdog.training.learners import LearnerConfig
from earthdog.training.options import PpoOptions, SamplerOptions
from earthdog.training.samplers import SAMPLERS

PAGE = Path(__file__).parents[1] / "docs/hyperparameters.md"
TASKS = {kit.task.name: kit.learning.defaults for _, kit in sorted(KITS.items())}
TEXT = """\
# Hyper-parameters

Each of these is a flag of `earthdog train`. With underscores it is also a keyword of
`earthdog.train`, a key of a `--config` file, and a name for `study --sweep`. A value out of range
is refused, and so is an option of another learner or sampler. A run's `config.json` holds them all:
where one is null, the method's own value is under `parts`. Turn a switch off as `--split=false`.

## A run

These hold for `ppo`, [your own learner](learners.md) and the digging methods, which have their own
default `--steps` and no `--shaping`. [Herding's schedules](herding.md) count `--sim-hours` and
`--trials` instead, and take `--domain`, `--seed`, `--init`, `--offline` and the samplers' flags.

{run}

## Samplers

{samplers}

## `ppo`

{ppo}

## The digging methods

[The methods](methods.md) differ in their defaults. A method ignores those of a part that it lacks.
A long run of `spade` on excavation has [five other defaults](methods.md#hyperparameters).

{digging}

What the networks see, and [the reward on earthworks](methods.md#on-earthworks), have no flags.

## Herding's schedules

{herding}

`scripts/hyperparameters.py` writes this page, and a test keeps it true.
"""


def table(kind: type[Config], names: Iterable[str], owners: Mapping[str, Mapping[str, Any]]) -> str:
    """`owners` have values of their own."""
    lines = ["| flag | default | meaning |", "|---|---|---|"]
    for name in names:
        field, by_value = kind.model_fields[name], {}
        for owner, values in owners.items():
            if name in values:
                by_value.setdefault(text(values[name]), []).append(f"`{owner}`")
        usual = text(field.default)
        # A method or a sampler fills in what is left out, whereas a task only differs from it.
        if field.default is None and by_value and not set(owners) & set(TASKS):
            usual = max(by_value, key=lambda value: len(by_value[value]))
        others = [f"{v} for {', '.join(who)}" for v, who in by_value.items() if v != usual]
        meaning = " ".join(str(field.description).split())
        lines.append(
            f"| `--{name.replace('_', '-')}` | {'; '.join([usual, *others])} | {meaning} |"
        )
    return "\n".join(lines)


def text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return str(value).lower() if value is None or isinstance(value, bool | str) else f"{value:,}"


def page() -> str:
    methods = {
        n: vars(m) | vars(m.blueprint) | {"discount": m.blueprint.gamma} for n, m in METHODS.items()
    }
    for values in methods.values():
        del values["estimator_width"], values["estimator_memory"]
        if kind := values["estimator"]:
            values["estimator_width"] = inspect.signature(kind).parameters["width"].default
            values["estimator_memory"] = kind.memory
    recipes = {n: vars(r) | {"discount": r.discount_per_s} for n, r in RECIPES.items()}
    run = [name for name in LearnerConfig.model_fields if name not in SamplerOptions.model_fields]
    digging = [
        "batch_size",
        "digs_per_update",
        *MethodOptions.model_fields,
        *BlueprintOptions.model_fields,
    ]

    class Dogs(AdaptiveOptions, TableOptions):
        pass

    return TEXT.format(
        run=table(LearnerConfig, [name for name in run if name != "method"], TASKS),
        samplers=table(
            SamplerOptions, SamplerOptions.model_fields, {n: vars(s) for n, s in SAMPLERS.items()}
        ),
        ppo=table(PpoOptions, PpoOptions.model_fields, TASKS),
        digging=table(LearningConfig, digging, methods),
        herding=table(Dogs, Dogs.model_fields, recipes),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
