"""The errors that a user can act on. The command line prints each as one line."""


class DynamiceError(Exception):
    """The work cannot go on, for the reason in the message."""


class InputError(DynamiceError, ValueError):
    """A file, setting or argument is wrong. The message names the place and the cause."""
