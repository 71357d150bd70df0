"""One file of scripts for each area of the protocol. A new file here is found without being listed."""

import importlib
import pkgutil

from ..harness.script import Script

SCRIPTS = [
    value
    for module in pkgutil.iter_modules(__path__)
    for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, Script)
]
