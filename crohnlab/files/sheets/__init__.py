"""The one reader and writer of tables: delimited text or xlsx, as people save them."""

from crohnlab.files.sheets.headers import NoSuchColumn, name_key
from crohnlab.files.sheets.reading import IN_MEMORY, TableSource, first_lines, read_sheet
from crohnlab.files.sheets.sheet import (
    MISSING_NUMBERS,
    MISSING_WORDS,
    Sheet,
    is_mostly_numbers,
    same_spelling,
)
from crohnlab.files.sheets.sources import file_of, read_text
from crohnlab.files.sheets.writing import write_csv

__all__ = [
    "IN_MEMORY",
    "MISSING_NUMBERS",
    "MISSING_WORDS",
    "NoSuchColumn",
    "Sheet",
    "TableSource",
    "file_of",
    "first_lines",
    "is_mostly_numbers",
    "name_key",
    "read_sheet",
    "read_text",
    "same_spelling",
    "write_csv",
]
