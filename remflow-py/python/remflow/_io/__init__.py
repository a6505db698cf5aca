"""Turns the tables and files that users bring into clean, typed columns."""

from remflow._io.column import Labels, attribute_of, labels_of, numbers_of
from remflow._io.event_times import event_times
from remflow._io.options import EPOCHS, OF_FILES, ReadOptions, TableSource, advising_on
from remflow._io.table import Kind, Table, read_table
from remflow._io.times import instant_of, spans_of

__all__ = [
    "EPOCHS",
    "OF_FILES",
    "Kind",
    "Labels",
    "ReadOptions",
    "Table",
    "TableSource",
    "advising_on",
    "attribute_of",
    "event_times",
    "instant_of",
    "labels_of",
    "numbers_of",
    "read_table",
    "spans_of",
]
