"""The one exception that the user, not the programmer, can act on."""


class InputError(ValueError):
    """Bad input. The message names the file or value, the cause and the remedy."""


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value}; give a value from {low} to {high}")
