"""What one dig (s, a, s') shows of the soil, as a short vector for the estimators."""

import torch
from torch import Tensor

from earthdog.excavation.views import ArcFrame
from earthdog_api.workspace import CELL_M

FEATURES = 61
"""The first is 1, so that a row of zeros can stand for no dig."""

_ALONG, _ACROSS = 29, 19
_STATIONS, _LANES = slice(5, 24), slice(5, 14)
"""The points that the bucket passes over."""


class Evidence(ArcFrame):
    def __init__(self) -> None:
        along, across = ((torch.arange(n) - n // 2) * CELL_M for n in (_ALONG, _ACROSS))
        super().__init__(*torch.cartesian_prod(along, across).T)

    def forward(self, before: Tensor, actions: Tensor, after: Tensor) -> Tensor:
        # The nearest pixel, since interpolating would smear the cut over the ground beside it.
        both, depth_m = self.read(
            torch.cat([before, after]), actions.repeat(2, 1)[:, None], "nearest"
        )
        old, new = both.reshape(2, len(actions), _ALONG, _ACROSS)
        depth_m, taken = depth_m[: len(actions), 0], old - new
        level_m = old[:, _ALONG // 2, _LANES].mean(dim=1, keepdim=True) - depth_m
        edge_m = level_m[..., None] + self.rise_m.reshape(_ALONG, _ACROSS)

        wanted = (old - edge_m)[:, _STATIONS, _LANES].relu().mean(dim=2)
        # Summed across, so that soil which slid in from the sides cancels out.
        got = taken[:, _STATIONS].sum(dim=2) / (_LANES.stop - _LANES.start)
        cutting = [wanted[:, ::2], got[:, ::2], wanted.mean(1, True), got.mean(1, True)]
        parts = [
            torch.ones_like(level_m),
            actions,
            level_m.clamp(-1, 2),
            (before - after).sum(dim=(1, 2))[:, None] * CELL_M**2 * 4,
            *(4 * part.clamp(-0.5, 1) for part in cutting),
            _soft_log(taken[:, :: _ALONG - 1, :: _ACROSS - 1].abs().mean(dim=(1, 2)))[:, None],
            _faces(taken, new),
        ]
        return torch.cat(parts, dim=1).half().float()


def _faces(taken: Tensor, new: Tensor) -> Tensor:
    """For each face of the cut, how much moved outside it, and how steep it was left."""
    described = []
    # Each face is turned to have distance from the cut as its last axis, outermost first.
    for moved, ground in (
        (taken[:, _STATIONS, :7], new[:, _STATIONS, :7]),
        (taken[:, _STATIONS, -7:].flip(2), new[:, _STATIONS, -7:].flip(2)),
        (taken[:, :7, _LANES].mT, new[:, :7, _LANES].mT),
        (taken[:, -7:, _LANES].mT.flip(2), new[:, -7:, _LANES].mT.flip(2)),
    ):
        steps_m = ground.diff(dim=2).abs()
        described += [
            _soft_log(moved[..., :4].abs().mean(dim=1)),
            _soft_log(moved[..., :4].mean(dim=(1, 2)).abs())[:, None],
            torch.stack(
                [_soft_log((steps_m - s).relu().mean((1, 2))) for s in (0.05, 0.09, 0.14)], 1
            ),
        ]
    return torch.cat(described, dim=1)


def _soft_log(metres: Tensor) -> Tensor:
    """Spreads a tenth of a millimetre to a metre over about 0 to 2."""
    return (metres * 3000).log1p() / 4
