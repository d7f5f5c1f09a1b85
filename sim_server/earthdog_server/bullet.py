"""PyBullet, imported and connected without its chatter."""

import contextlib
import ctypes
import functools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthdog_server.cancellation import raise_if_cancelled


@contextlib.contextmanager
def _silenced(descriptor: int) -> Iterator[None]:
    # PyBullet prints from C, past sys.stdout and sys.stderr.
    saved, null = os.dup(descriptor), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, descriptor)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, descriptor)
        os.close(saved)
        os.close(null)


with _silenced(2):
    import pybullet

bullet: Any = pybullet

# PyBullet never releases the lists that a mesh is given in (extractVertices in pybullet.c).
# So that films do not leak, every mesh reuses these rows, and empties its other lists.
_ROWS: list[list[float]] = []


@functools.cache
def client(purpose: str) -> int:
    """This process's physics client for one purpose. Each costs 29 MB, so episodes share them."""
    with _silenced(1):
        return int(bullet.connect(bullet.DIRECT))


def add_mesh(
    client: int,
    points: NDArray[np.float64],
    normals: NDArray[np.float64],
    triangles: NDArray[np.intp],
    colour: Sequence[float],
) -> int:
    """Adds a matt surface that is only seen, and collides with nothing. Returns its body."""
    count = len(points)
    _ROWS.extend([] for _ in range(2 * count - len(_ROWS)))
    # By columns: a new list for each vector makes a frame 70 % slower.
    vectors = zip(*np.vstack([points, normals]).T.tolist(), strict=True)
    for row, values in zip(_ROWS, vectors, strict=False):
        row[:] = values
    mesh = {
        "vertices": _ROWS[:count],
        "normals": _ROWS[count : 2 * count],
        "indices": triangles.tolist(),
    }
    shape = bullet.createVisualShape(
        bullet.GEOM_MESH, **mesh, rgbaColor=colour, specularColor=(0, 0, 0), physicsClientId=client
    )
    body: int = bullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=client)
    for kept in mesh.values():
        kept.clear()
    return body


def photograph(
    client: int, eye: Sequence[float], target: Sequence[float], width: int, height: int
) -> NDArray[np.uint8]:
    """An RGB picture of a client's world, from PyBullet's CPU renderer."""
    return photograph_with_depths(client, eye, target, width, height)[0]


def photograph_with_depths(
    client: int, eye: Sequence[float], target: Sequence[float], width: int, height: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The picture, and its depth buffer, in which nearer is less."""
    raise_if_cancelled()
    pixels, depths = bullet.getCameraImage(
        width,
        height,
        bullet.computeViewMatrix(eye, target, (0, 0, 1)),
        bullet.computeProjectionMatrixFOV(
            40, width / height, 0.1, max(200, 5 * math.dist(eye, target))
        ),
        lightDirection=(0.3, -0.6, 1),
        renderer=bullet.ER_TINY_RENDERER,
        flags=bullet.ER_NO_SEGMENTATION_MASK,
        physicsClientId=client,
    )[2:4]
    # Builds without numpy support return flat tuples.
    picture = np.asarray(pixels, np.uint8).reshape(height, width, 4)[..., :3]
    return picture, np.asarray(depths, np.float32).reshape(height, width)
