"""A dictionary on disk, for what would otherwise grow in memory with the corpus."""

import json
import sqlite3
import weakref
from collections.abc import Iterator, MutableMapping
from typing import Any


class DiskDict(MutableMapping[str, Any]):
    """Holds JSON values in a temporary SQLite database, and iterates in the order of their keys."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # With an empty name, SQLite uses a temporary file.
        self._db.execute("CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
        weakref.finalize(self, self._db.close)

    def __getitem__(self, key: str) -> Any:
        if (row := self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()) is None:
            raise KeyError(key)
        return json.loads(row[0])

    def __setitem__(self, key: str, value: Any) -> None:
        self._db.execute("REPLACE INTO entries VALUES (?, ?)", (key, json.dumps(value)))

    def __delitem__(self, key: str) -> None:
        if not self._db.execute("DELETE FROM entries WHERE key = ?", (key,)).rowcount:
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._db.execute("SELECT key FROM entries ORDER BY key"))

    def __len__(self) -> int:
        return self._db.execute("SELECT count(*) FROM entries").fetchone()[0]
