"""Torch modules as the plain arrays of a checkpoint, and where they run."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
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
    """Seeds torch's generators for a while, and then gives the caller theirs back."""
    gpus = torch.cuda.default_generators  # There are none until a GPU has been used.
    with torch.random.fork_rng(devices=range(len(gpus))):
        for generator in torch.default_generator, *gpus:
            generator.manual_seed(seed)
        yield


def module_arrays(module: torch.nn.Module, prefix: str) -> Arrays:
    if _has_nan(module):
        raise UserError(f"the {prefix}'s weights hold NaN: check how it is made and trained")
    return {name: t.cpu().numpy() for name, t in module.state_dict(prefix=f"{prefix}.").items()}


def load_module(module: torch.nn.Module, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
    try:
        module.load_state_dict(tensors_under(arrays, prefix))
    except RuntimeError:
        raise UserError(
            f"the stored {prefix} does not fit a {type(module).__name__}: "
            "use the method and the sizes that its run had"
        ) from None
    if _has_nan(module):
        raise UserError(f"the stored {prefix} holds NaN: use an earlier snapshot, or train it anew")


def _has_nan(module: torch.nn.Module) -> bool:
    return any(tensor.isnan().any() for tensor in module.state_dict().values())


def check_gradients(parameters: Iterable[torch.Tensor], part: str, fix: str) -> None:
    gradients = [each.grad.flatten() for each in parameters if each.grad is not None]
    check_finite(torch.linalg.vector_norm(torch.cat(gradients)), f"the {part}'s gradient", fix)


def check_finite(values: torch.Tensor, what: str, fix: str) -> None:
    if not (finite := values.isfinite()).all():
        raise UserError(f"{what} is {values[~finite][0].item()}: {fix}")


def tensors_under(arrays: Mapping[str, NDArray[Any]], prefix: str) -> dict[str, torch.Tensor]:
    start = f"{prefix}."
    return {
        k.removeprefix(start): torch.tensor(v) for k, v in arrays.items() if k.startswith(start)
    }
