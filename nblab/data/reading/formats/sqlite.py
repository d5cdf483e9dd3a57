"""SQLite databases. Views and computed columns are programs in SQL, so they are never read."""

import sqlite3
from contextlib import closing

from nblab.data.reading.context import ReadContext
from nblab.data.reading.grid import Records
from nblab.data.reading.opening import SQLITE
from nblab.data.reading.selection import choose_sheet

_TABLES = r"""SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0
AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY rowid"""
_COMPUTED = 2


def table(content: bytes, context: ReadContext) -> Records | None:
    if not content.startswith(SQLITE):
        return None
    with context.parsing("SQLite"), closing(sqlite3.connect(":memory:")) as database:
        # These two bytes ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(content[:18] + b"\1\1" + content[20:])
        database.execute("PRAGMA trusted_schema = OFF")
        if len(content) % database.execute("PRAGMA page_size").fetchone()[0]:
            raise EOFError("its last page is not whole")  # SQLite would fill it up with zeros.
        counts = {
            name: database.execute(f"SELECT count(*) FROM {_quoted(name)}").fetchone()[0]  # noqa: S608
            for (name,) in database.execute(_TABLES).fetchall()
        }
        if not counts:
            raise context.refusal("the database has no table. Save a view's rows in one first.")
        name = choose_sheet(list(counts), context, max(counts, key=lambda name: counts[name] > 0))
        names = []
        for _, column, *_, hidden in database.execute(f"PRAGMA table_xinfo({_quoted(name)})"):
            if hidden == _COMPUTED:
                context.leave_out_column(column, "a formula in SQL")
            else:
                names.append(column)
        context.check_size(counts[name], len(names))
        # An index could give the rows in another order.
        query = f"SELECT {', '.join(map(_quoted, names))} FROM {_quoted(name)} NOT INDEXED"  # noqa: S608
        rows = database.execute(query).fetchall()
    return {column: [row[i] for row in rows] for i, column in enumerate(names)}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
