"""The decorator of every numba kernel."""

import functools
import importlib.util
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (earthdog[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F, nogil: bool = False) -> F:
    """No fastmath, so that results repeat bit for bit."""
    # Numba keys its cache by a function's name and its own file, so it would miss a change to a
    # constant or a kernel that the file imports.
    function.__qualname__ += f"_{_checksum(function.__code__.co_filename):08x}"
    try:
        return cast(F, njit(cache=True, error_model="numpy", nogil=nogil)(function))
    except RuntimeError:  # There is no folder to cache in, so each process compiles its own.
        return cast(F, njit(error_model="numpy", nogil=nogil)(function))


def threaded_kernel(function: F) -> F:
    """One that threads can run side by side. A brief one would only wait to get the GIL back."""
    return kernel(function, nogil=True)


def subkernel(function: F) -> F:
    """For a function that kernels call. It is compiled only as part of them, which is far quicker.

    It counts no references to arrays, so it must not make one or return one. Called from Python,
    it is plain Python.
    """
    return register_jitable(error_model="numpy", _nrt=False)(function)


@functools.cache
def _checksum(file: str) -> int:
    """Of a source file, and of all that it imports of earthdog. Those imports have no cycle."""
    source = Path(file).read_text("utf-8")
    imported = []
    for module, names in _IMPORT.findall(source):
        spec = importlib.util.find_spec(module)
        assert spec
        folders = spec.submodule_search_locations or []
        within = (Path(f, f"{name}.py") for f in folders for name in re.findall(r"\w+", names))
        imported += [spec.origin, *(str(path) for path in within if path.exists())]
    return zlib.crc32(f"{source}{list(map(_checksum, imported))}".encode())
