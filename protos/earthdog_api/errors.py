"""The one kind of error that is the user's to fix."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in a user's input or set-up. Its message is one line: the cause, then the fix."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`, suggesting the nearest."""
    names = list(choices)
    near = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    fix = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(names)}"
    return UserError(f"unknown {kind} {name!r}: {fix}")
