"""Lenders' tables as they come: reading them for training and scoring, and writing results."""

from training.data.applications import ApplicationStream, Chunk, code_frame, read_applications
from training.data.load import load_table, table_from_frame
from training.data.loan_table import ColumnNote, LoanTable
from training.data.rules import ColumnRules
from training.data.writer import TableWriter

__all__ = [
    "ApplicationStream",
    "Chunk",
    "ColumnNote",
    "ColumnRules",
    "LoanTable",
    "TableWriter",
    "code_frame",
    "load_table",
    "read_applications",
    "table_from_frame",
]
