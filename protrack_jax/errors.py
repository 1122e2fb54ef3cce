"""The one exception that the user, not the programmer, can act on."""


class InputError(ValueError):
    """Bad input. The message names the file or value, the cause and the remedy."""
