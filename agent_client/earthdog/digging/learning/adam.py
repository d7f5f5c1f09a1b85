"""Adam, through torch's function for it.

The first `torch.optim.Optimizer` that is made imports torch's compiler, which takes as long as
importing torch does.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adamw import adamw

from earthdog.training.networks import Arrays, check_finite, check_gradients, tensors_under

_KEPT = "exp_avg", "exp_avg_sq", "step"
"""For each parameter, under the names that torch gives them."""


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], part: str, fix: str, weight_decay: float = 0
    ) -> None:
        """`part` is what it trains, and `fix` what to try if that stops giving numbers."""
        self._parameters = [each for each in parameters if each.requires_grad]
        self._part, self._fix, self._weight_decay = part, fix, weight_decay
        self._kept = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in self._parameters
        ]

    def descend(self, loss: Tensor, learning_rate: float) -> float:
        """One step down a loss, unless that would spoil the weights. Returns the loss."""
        check_finite(loss, f"the {self._part}'s loss", self._fix)
        for each in self._parameters:
            each.grad = None
        torch.autograd.backward(loss)
        check_gradients(self._parameters, self._part, self._fix)
        rows = zip(self._parameters, self._kept, strict=True)
        used = [(each, each.grad, *kept) for each, kept in rows if each.grad is not None]
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        with torch.no_grad():
            adamw(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )
        return loss.item()

    def arrays(self, prefix: str) -> Arrays:
        return {f"{prefix}.{name}": kept.cpu().numpy() for name, kept in self._by_name().items()}

    def load(self, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
        kept = self._by_name()
        for name, stored in tensors_under(arrays, prefix).items():
            kept[name].copy_(stored)

    def _by_name(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": tensor
            for index, kept in enumerate(self._kept)
            for name, tensor in zip(_KEPT, kept, strict=True)
        }
