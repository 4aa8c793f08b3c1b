"""Tell when two spellings of an id are one person."""

import re


def person_key(name: str) -> str:
    """Spreadsheets turn 007 into 7 and 7 into 7.0; that must not make a second person."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name)
    return number[1] if number else name.casefold()
