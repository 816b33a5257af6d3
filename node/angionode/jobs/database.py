"""The job database: where it is, its format version, and the data folder that it belongs to."""

import sqlite3
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, DBAPIError

from angionode.errors import SetupError
from angionode.settings import Settings
from angionode.store.spool import Spool

FORMAT = "2"
"""Format 1 differs only in its tasks, which the queues discard: the spool says what is left to do."""
_FACTS = sql.Table(
    "angionode", sql.MetaData(), sql.Column("name", sql.Text, primary_key=True), sql.Column("value", sql.Text)
)


def database_url(settings: Settings, spool: Spool) -> str:
    if settings.database is None:
        return f"sqlite:///{spool.root / 'jobs.sqlite'}"
    return "postgresql+psycopg://" + settings.database.get_secret_value().partition("://")[2]


class _QuickConnection(sqlite3.Connection):
    """Its commits do not wait for the disk. A power cut can lose the last tasks, which the index then queues again."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")


def engine_options(url: str) -> dict[str, Any]:
    """The keywords for SQLAlchemy's engine under the queues."""
    return {"connect_args": {"factory": _QuickConnection}} if url.startswith("sqlite") else {}


def database_fault(error: DBAPIError) -> SetupError:
    return SetupError(f"cannot use the job database: {str(error.orig).splitlines()[0]}")


def open_database(settings: Settings, spool: Spool, stamp: bool) -> bool:
    """Raises unless it is new or fits this release and spool. Returns whether a node has stamped it."""
    expected = {"format": FORMAT} | ({"data folder": spool.read("identity")} if settings.database else {})
    try:
        options = {"connect_timeout": 10} if settings.database else {}
        engine = sql.create_engine(database_url(settings, spool), poolclass=sql.NullPool, connect_args=options)
        with engine.begin() as connection:
            exists = sql.inspect(connection).has_table(_FACTS.name)
            facts = {row.name: row.value for row in connection.execute(_FACTS.select())} if exists else {}
            if facts == expected | {"format": "1"}:
                facts = {}
            if stamp and not facts:
                _FACTS.create(connection, checkfirst=True)
                connection.execute(_FACTS.delete())
                connection.execute(_FACTS.insert(), [{"name": n, "value": v} for n, v in expected.items()])
    except (ArgumentError, ValueError):
        raise SetupError("settings: database: not a PostgreSQL URL") from None
    except DBAPIError as error:
        raise database_fault(error) from None
    if facts.get("format", FORMAT) not in ("1", FORMAT):
        raise SetupError(f"the job database is in format {facts['format']}, and this release reads up to {FORMAT}")
    if facts and facts != expected:
        raise SetupError(f"the job database belongs to another data folder than {spool.root}")
    return bool(facts) or stamp
