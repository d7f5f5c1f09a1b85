"""How the networks look at a depth image: along an arc, and over the whole site.

Heights here are in metres at the scale of the 13 t machine.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from earthdog_api import workspace
from earthdog_api.workspace import ARC_HALF_LENGTH_M, ARC_MIDDLE, ARC_RISE_M, ARC_SPREAD, CELL_M

_ROWS = slice(8, 56)
"""The rows of an observation that the sector touches."""
IMAGE_SHAPE = _ROWS.stop - _ROWS.start, workspace.COLUMNS
SITE_SHAPE = IMAGE_SHAPE[0] // 2, IMAGE_SHAPE[1] // 2
_HALF_DEPTH_M, _HALF_WIDTH_M = (cells * CELL_M / 2 for cells in IMAGE_SHAPE)
_CENTRE_M = float(workspace.X_M[_ROWS].mean())


def images_of(observations: NDArray[np.float32], scale: ArrayLike) -> Tensor:
    """The sector's rows, with each lone pixel that has no reading filled from its neighbours."""
    images = observations[:, 0, _ROWS] / np.asarray(scale, np.float32).reshape(-1, 1, 1)
    read = images != 0
    lone = ~read[:, 1:-1, 1:-1] & (_sum_around(read.view(np.uint8)) >= 6)
    if lone.any():
        batch, row, column = np.nonzero(lone)
        near = images[batch, row + _NEAR_ROWS, column + _NEAR_COLUMNS]
        images[batch, row + 1, column + 1] = near.sum(axis=0) / (near != 0).sum(axis=0)
    return torch.from_numpy(images)


_NEAR_ROWS, _NEAR_COLUMNS = np.indices((3, 3)).reshape(2, 9, 1)


def _sum_around(counts: NDArray[np.uint8]) -> NDArray[np.uint8]:
    columns = counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:]
    sums: NDArray[np.uint8] = columns[..., :-2] + columns[..., 1:-1] + columns[..., 2:]
    return sums


def sites_of(images: Tensor) -> Tensor:
    """Images at half their resolution, rounded as the replay buffer stores them."""
    rows = images[:, ::2] + images[:, 1::2]
    return ((rows[..., ::2] + rows[..., 1::2]) / 4).half().float()


def site_actions() -> Tensor:
    """The swing and radius that put an arc's middle on each cell of a site."""
    places = torch.tensor(np.array([workspace.SWING_RAD, workspace.RADIUS_M])[:, _ROWS])
    cells = functional.avg_pool2d(places, 2).flatten(1).T
    return ((cells - torch.tensor(ARC_MIDDLE[:2])) / torch.tensor(ARC_SPREAD[:2])).float()


class ArcFrame(torch.nn.Module):
    """Reads images at points that are fixed relative to an arc."""

    to_grid: Tensor
    rise_m: Tensor
    middle: Tensor
    spread: Tensor

    def __init__(self, along_m: Tensor, across_m: Tensor) -> None:
        """`along_m` runs outwards from the arc's middle, and `across_m` to its left."""
        super().__init__()
        zero, one = torch.zeros_like(along_m), torch.ones_like(along_m)
        # Coefficients of (cos, sin, radius cos, radius sin, 1), for grid_sample's x and y.
        right = -torch.stack([across_m, along_m, zero, one, zero]) / _HALF_WIDTH_M
        down = -torch.stack([along_m, -across_m, one, zero, -_CENTRE_M * one]) / _HALF_DEPTH_M
        constants = {
            "to_grid": torch.stack([right, down], dim=-1).flatten(1),
            "rise_m": ARC_RISE_M * (along_m / ARC_HALF_LENGTH_M) ** 2,
            "middle": torch.tensor(ARC_MIDDLE, dtype=torch.float32),
            "spread": torch.tensor(ARC_SPREAD, dtype=torch.float32),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def read(
        self, images: Tensor, actions: Tensor, mode: str = "bilinear"
    ) -> tuple[Tensor, Tensor]:
        """For actions (batch, n, 3): heights (batch, n, points) and depths (batch, n, 1)."""
        swing, radius_m, depth_m = torch.addcmul(self.middle, actions, self.spread).unbind(-1)
        cos, sin = swing.cos(), swing.sin()
        pose = torch.stack([cos, sin, radius_m * cos, radius_m * sin, torch.ones_like(cos)], dim=-1)
        grid = torch.unflatten(pose @ self.to_grid, -1, (-1, 2))
        heights = functional.grid_sample(images[:, None], grid, mode, align_corners=False)
        return heights[:, 0], depth_m[..., None]


class ArcView(ArcFrame):
    """The soil under and around each candidate arc, measured from the arc itself."""

    FEATURES = 56
    sums: Tensor

    def __init__(self) -> None:
        stations = [-0.8 + 0.8 * k / 3 for k in range(7)]
        under = [(along, across) for along in stations for across in (-0.3, 0, 0.3)]
        beside = [(along, side) for along in (-0.8, -0.4, 0, 0.4, 0.8) for side in (-0.7, 0.7)]
        beyond = [(end, across) for end in (-1.25, 1.25) for across in (-0.5, 0, 0.5)]
        super().__init__(*torch.tensor(under + beside + beyond).T)
        self.register_buffer("sums", torch.eye(7).repeat_interleave(3, dim=0), persistent=False)

    def forward(self, sites: Tensor, actions: Tensor) -> Tensor:
        heights, depth_m = self.read(sites, actions)
        level_m = heights[..., 9:12].mean(dim=-1, keepdim=True) - depth_m
        over = heights - (level_m + self.rise_m)
        cut = over[..., :21].relu()
        overcut = (cut - heights[..., :21].relu()).relu()
        parts = [
            (2 * over).clamp(-1.5, 2),
            (cut @ self.sums).clamp(max=3),
            (overcut @ self.sums).clamp(max=3),
            (4 * level_m).clamp(-2, 2),
            level_m.clamp(-1, 3) - 1,
            actions,
        ]
        return torch.cat(parts, dim=-1)


OVERVIEW_FEATURES = 4 * 7 + 3


def overview(sites: Tensor) -> Tensor:
    """A coarse map of the soil that is left, and how much there is."""
    left = sites.clamp(0, 3)
    coarse = (
        torch.unflatten(torch.unflatten(left, 1, (4, -1)).mean(dim=2), 2, (7, -1))
        .mean(dim=3)
        .flatten(1)
    )
    total = 2 * coarse.mean(dim=1, keepdim=True)
    return torch.cat([coarse, total, total.sqrt(), (10 * total).tanh()], dim=1)
