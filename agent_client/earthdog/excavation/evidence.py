"""What one dig (s, a, s') shows of the soil, as a short vector for the estimators."""

import torch
from torch import Tensor

from earthdog.excavation.images import ArcFrame
from earthdog_api.excavation.sector import CELL_M

FEATURES = 61
"""How many numbers describe a dig. The first is 1, so that zeros can stand for no dig."""

_ALONG, _ACROSS = 29, 19
_STATIONS, _LANES = slice(5, 24), slice(5, 14)
"""The points that the bucket passes over."""
_FOOTPRINT = 19 * 9


class Evidence(ArcFrame):
    def __init__(self) -> None:
        along, across = ((torch.arange(n) - n // 2) * CELL_M for n in (_ALONG, _ACROSS))
        super().__init__(*torch.cartesian_prod(along, across).T)

    def forward(self, before: Tensor, actions: Tensor, after: Tensor) -> Tensor:
        pair, arcs = torch.cat([before, after]), actions.repeat(2, 1)[:, None]
        shape = 2, len(actions), _ALONG, _ACROSS
        smooth, depth_m = self.read(pair, arcs)
        old, new = smooth.reshape(shape)
        level_m = (
            old[:, _ALONG // 2, _LANES][:, ::2].mean(dim=1, keepdim=True) - depth_m[: len(old), 0]
        )
        edge_m = level_m[..., None] + self.rise_m.reshape(_ALONG, _ACROSS)
        wanted = (old - edge_m)[:, _STATIONS, _LANES].relu().mean(dim=2)
        # Summed across, so that soil which slid in from the sides cancels out.
        got = (old - new)[:, _STATIONS].sum(dim=2) / (_LANES.stop - _LANES.start)
        removed = (before - after).sum(dim=(1, 2))[:, None] / _FOOTPRINT
        aimed = wanted.mean(dim=1, keepdim=True)
        slices = [aimed, removed, 4 * (aimed - removed), wanted.amax(1, True), got.amax(1, True)]

        # The nearest pixel, since interpolating would smear the cut over the ground beside it.
        old, new = self.read(pair, arcs, "nearest")[0].reshape(shape)
        corners = (old - new)[:, :: _ALONG - 1, :: _ACROSS - 1]
        parts = [
            torch.ones_like(level_m),
            actions,
            level_m.clamp(-1, 3) - 1,
            (6 * torch.cat([got[:, 1::2], *slices], dim=1) - 1).clamp(-2, 4),
            (12 * (wanted - got)[:, 1::2]).clamp(-1, 4),
            _soft_log(corners.abs().mean(dim=(1, 2)))[:, None],
            _faces(old - new, new),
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
