"""What the plugins that need the extra `neural` share."""

import re
from importlib.util import find_spec
from typing import Annotated

from pydantic import Field

from harness import UserError

Device = Annotated[str, Field(description="As PyTorch names it, such as cuda. Write cuda:1 as cuda1.")]


def require(plugin: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UserError(
            f"{plugin} needs {' and '.join(missing)}. "
            'Install streamfuse with its extra: pip install ".[neural]" in its folder.'
        )


def required_device(name: str) -> str:
    """PyTorch's name for the device that a user asked for. One that this machine lacks is refused."""
    import torch

    # On the command line a colon would end the parameter, so cuda1 stands for cuda:1.
    device = re.sub(r"^([a-z]+)(\d+)$", r"\1:\2", name)
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"PyTorch can't use the device '{device}': {str(error).partition('.')[0]}") from error
    return device


def preferred_device(name: str) -> str:
    """The device that a user asked for, or else the CPU, so that a model fitted on a GPU also works without one."""
    try:
        return required_device(name)
    except UserError:
        return "cpu"
