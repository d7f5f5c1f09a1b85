"""Choosing the layers of a drawing or a map."""

from collections.abc import Iterable

from earthdog_api.errors import unknown


def chosen_layers(names: str, present: Iterable[str]) -> set[str]:
    """Those that `FILE#A,B` names, in lower case."""
    wanted, known = {name.strip().lower() for name in names.split(",")}, set(present) - {""}
    if missing := wanted - set(map(str.lower, known)):
        raise unknown("layer", min(missing), sorted(known))
    return wanted
