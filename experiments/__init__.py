"""Both papers' experiments again: python -m experiments CORPUS. docs/systems.md describes them."""
