"""The one error that users are meant to see."""

import importlib
from types import ModuleType


class UmsdError(ValueError):
    """A fault in the input or the request. The message names the cause; the CLI prints it without a traceback."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UmsdError(
            f"This needs {module}, which is not installed. In the umsd checkout, run: pip install '.[{extra}]'"
        ) from error
