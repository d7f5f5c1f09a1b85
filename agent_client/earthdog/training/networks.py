"""Torch modules and optimisers as the plain arrays of a checkpoint, and where they run."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from earthdog_api.errors import UserError

Arrays = dict[str, NDArray[Any]]


def find_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"cannot use the device {name!r} ({cause}): try --device cpu") from None


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """These networks are too small to gain from more, and results then repeat on any core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch's generator for a while, and then gives the caller theirs back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def module_arrays(module: torch.nn.Module, prefix: str) -> Arrays:
    if _has_nan(module):
        raise UserError(f"the {prefix}'s weights hold NaN: check how it is made and trained")
    return {name: t.cpu().numpy() for name, t in module.state_dict(prefix=f"{prefix}.").items()}


def load_module(module: torch.nn.Module, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
    try:
        module.load_state_dict(_under(arrays, prefix))
    except RuntimeError:
        raise UserError(
            f"the stored {prefix} does not fit a {type(module).__name__}: "
            "use the method and the sizes that its run had"
        ) from None
    if _has_nan(module):
        raise UserError(f"the stored {prefix} holds NaN: use an earlier snapshot, or train it anew")


def _has_nan(module: torch.nn.Module) -> bool:
    return any(tensor.isnan().any() for tensor in module.state_dict().values())


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor, part: str, fix: str) -> float:
    """One step down `part`'s loss, unless that would spoil its weights. Returns the loss."""
    check_finite(loss, f"the {part}'s loss", fix)
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    check_gradients(optimiser, part, fix)
    optimiser.step()
    return loss.item()


def check_gradients(optimiser: torch.optim.Optimizer, part: str, fix: str) -> None:
    gradients = [p.grad for p in optimiser.param_groups[0]["params"] if p.grad is not None]
    check_finite(torch.nn.utils.get_total_norm(gradients), f"the {part}'s gradient", fix)


def check_finite(values: torch.Tensor, what: str, fix: str) -> None:
    if not (finite := values.isfinite()).all():
        raise UserError(f"{what} is {values[~finite][0].item()}: {fix}")


def optimiser_arrays(optimiser: torch.optim.Optimizer, prefix: str) -> Arrays:
    return {
        f"{prefix}.{index}.{name}": tensor.cpu().numpy()
        for index, state in optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def load_optimiser(
    optimiser: torch.optim.Optimizer, arrays: Mapping[str, NDArray[Any]], prefix: str
) -> None:
    states: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in _under(arrays, prefix).items():
        index, name = key.split(".")
        states.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": states})


def _under(arrays: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, torch.Tensor]:
    start = f"{prefix}."
    return {
        k.removeprefix(start): torch.tensor(v) for k, v in arrays.items() if k.startswith(start)
    }
