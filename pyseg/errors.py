"""The one exception that pyseg raises for its users' files and settings."""


class PysegError(ValueError):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""
