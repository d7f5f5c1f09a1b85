"""The decorator of every numba kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """No fastmath, so that results repeat bit for bit."""
    try:
        return cast(F, njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # There is no folder to cache in, so each process compiles its own.
        return cast(F, njit(error_model="numpy")(function))
