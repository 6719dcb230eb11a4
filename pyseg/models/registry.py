"""Every system, by way of its recipes. A new system needs one line here."""

from importlib import import_module

from .shared.recipe import Recipe
from .shared.system import System

# The files of this folder that define a system, and a dictionary RECIPES.
FILES = (
    "punctuator",
    "bert",
    "bilstm_crf",
    "bigru",
    "gru_lm",
    "ngram_crf",
)

RECIPES: dict[str, Recipe] = {}
SYSTEMS: dict[str, type[System]] = {}  # by the name that stored models know each by

for file in FILES:
    for name, recipe in import_module(f".{file}", __package__).RECIPES.items():
        system = type(recipe.model.system)
        if name in RECIPES or SYSTEMS.setdefault(system.name, system) is not system:
            raise ValueError(
                f"{file}.py: the recipe {name} or the system {system.name} exists already"
            )
        RECIPES[name] = recipe
