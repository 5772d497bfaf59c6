"""The error for mistakes that a user can put right, and helpers to word any message."""

from collections.abc import Iterable
from difflib import get_close_matches

INCOMPLETE = 3  # the exit status when a part of an exam or of a cohort could not be read


class UserError(Exception):
    """Names the file or key, the cause and the remedy. The command line prints it and exits 2."""


class Busy(UserError):
    """Another process is doing this work."""


def counted(amount: int, noun: str, plural: str = "") -> str:
    """Such as "1 finding" or "1,200 findings". Give `plural` if it is not the noun with an s."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(typed: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or else lists them."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if closest := get_close_matches(typed.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[closest[0]]}'?"
    return f"Choose from: {listed(by_lower_case.values(), most=20)}."


def check_range(name: str, value: object, low: float, high: float) -> None:
    """Refuse a setting or option that is given and lies outside `low` to `high`."""
    if value is not None and not (isinstance(value, int | float) and low <= value <= high):
        raise UserError(f"{name} is {value}. Give a number from {low:,.10g} to {high:,.10g}.")
