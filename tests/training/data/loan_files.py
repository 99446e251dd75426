"""A small made-up loan book, and ways to save and load it."""

import csv
import io

import numpy as np
import pandas as pd

from training.data import ColumnRules, load_table, read_applications, table_from_frame

ROWS = 200


def book(**columns):
    """Each given column is repeated to the book's length."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(1, ROWS + 1),
            "region": rng.choice(["Zürich", "North East", "NA"], ROWS),
            "amount": rng.uniform(500, 40_000, ROWS).round(2),
            "balance": rng.integers(-3_000, 9_000, ROWS),
            "defaulted": (rng.random(ROWS) < 0.3).astype(int),
        }
    )
    for name, cells in columns.items():
        frame[name] = (list(cells) * ROWS)[:ROWS]
    return frame


def as_text(frame, separator=",", **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", **options)
    writer.writerows([frame.columns, *frame.itertuples(index=False)])
    return text.getvalue()


def saved(folder, content, name="loans.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(folder, content, **rules):
    return load_table(saved(folder, content), ColumnRules("defaulted", **rules))


def learn(frame, **rules):
    return table_from_frame(frame, ColumnRules("defaulted", **rules))


def feature(table, name):
    return table.schema.inputs[table.schema.positions[name]]


def values(table, name):
    return table.rows[:, table.schema.positions[name]]


def note(table, name):
    return next(note for note in table.columns if note.name == name)


def warned(table, *words):
    return any(all(word in warning for word in words) for warning in table.warnings)


def scored_rows(path, schema, **options):
    return np.vstack([chunk.rows for chunk in read_applications(path, schema, **options)])


def shuffled(cells):
    return np.random.default_rng(2).permutation(cells)
