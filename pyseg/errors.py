"""The one exception that pyseg raises for its users' files and settings."""


class PysegError(ValueError):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""


def explain(error: PysegError | OSError) -> str:
    """The one line that a command prints."""
    if isinstance(error, PysegError):
        return f"pyseg: {error}"
    where = f"{error.filename}: " if error.filename else ""
    return f"pyseg: {where}{error.strerror or error}; check the path, its permissions and the disk"
