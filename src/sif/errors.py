"""The exception for user-facing errors."""


class SifError(Exception):
    """An error that the user can fix. It is shown as one message, without a traceback."""
