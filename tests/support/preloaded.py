"""What the interpreter behind `forks` does once for all its commands. It must not use the engines before it forks."""

import gc
import pkgutil
from importlib import import_module

import quadflow.kinds
from quadflow.runtime.registry import dialects

for name in ["quadflow.cli.main", "support.runs", "pandas", "rdflib", "pytest"]:
    import_module(name)
for module in pkgutil.walk_packages(quadflow.kinds.__path__, "quadflow.kinds."):
    import_module(module.name)
for model in dialects().models.values():
    pkgutil.resolve_name(model).model_rebuild()
gc.freeze()
