"""Turns the tables and files that users bring into clean, typed columns."""

from remflow._input.column import Labels, attribute_of, instant_of, labels_of, numbers_of
from remflow._input.options import EPOCHS, ReadOptions, TableSource, advising_on
from remflow._input.table import Table, read_table

__all__ = [
    "EPOCHS",
    "Labels",
    "ReadOptions",
    "Table",
    "TableSource",
    "advising_on",
    "attribute_of",
    "instant_of",
    "labels_of",
    "numbers_of",
    "read_table",
]
