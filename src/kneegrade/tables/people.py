"""People's ids, as tables and file names spell them."""

import re

from kneegrade.errors import UsageError


def person_key(name: str) -> str:
    """Spreadsheets turn 007 into 7 and 7 into 7.0; that must not make a second person."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name)
    return number[1] if number else name.casefold()


def person_expression(pattern: str) -> re.Pattern[str]:
    """Compile a user's pattern for the person in a file's name."""
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(f"The person pattern {pattern!r} is malformed: {error}.") from None


def person_in(name: str, expression: re.Pattern[str]) -> str | None:
    """The pattern's first group in a file's name, or its whole match if it has none."""
    found = expression.search(name)
    return found[min(expression.groups, 1)] if found else None
