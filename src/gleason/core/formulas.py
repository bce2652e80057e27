"""Keeping text from being run as a formula in a spreadsheet."""

import re

# Spreadsheets run a cell that starts with one of these as a formula, unless it is just a number.
FORMULA_START = r"(?![+-]?[\d.,]+(?:[eE][+-]?\d+)?$)(?='*[=+\-@\t\r])"


def guard_formula(text: str) -> str:
    return f"'{text}" if text[:1] in "'=+-@\t\r" and re.match(FORMULA_START, text) else text
