"""What the plugins that need the extra `neural` share."""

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


def torch_device(name: str) -> str:
    """A colon would end the parameter on the command line."""
    return name if ":" in name or not name[-1].isdigit() else f"{name[:-1]}:{name[-1]}"
