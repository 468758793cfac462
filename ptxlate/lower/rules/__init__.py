"""The rules, in a module for each chapter of the PTX manual. Importing a module registers its rules."""

import importlib
import pkgutil

CHAPTERS = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
