"""Every system, by way of its recipes. A new system needs one line here."""

from importlib import import_module

from .shared.recipe import Recipe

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
for file in FILES:
    RECIPES |= import_module(f".{file}", __package__).RECIPES

# Each system's class, by the name that stored models know it by.
SYSTEMS = {recipe.model.system.name: type(recipe.model.system) for recipe in RECIPES.values()}
