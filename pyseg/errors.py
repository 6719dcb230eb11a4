"""The one exception that pyseg raises for its users' files and settings."""

from collections.abc import Collection


class PysegError(ValueError):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise PysegError(message)


def check_choice(what: str, value: object, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise PysegError(f"unknown {what} {value!r}; choose one of {', '.join(allowed)}")


def _cause(error: PysegError | OSError) -> str:
    if isinstance(error, PysegError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}; check the path, its permissions and the disk"


def about(file: object, error: PysegError | OSError) -> PysegError:
    """The error, with the name of the file that it arose from."""
    cause = _cause(error)
    return PysegError(cause if str(file) in cause else f"{file}: {cause}")


def explain(error: PysegError | OSError) -> str:
    """The one line that a command prints."""
    return f"pyseg: {_cause(error)}"
