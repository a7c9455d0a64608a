import sqlite3
from contextlib import ExitStack, closing

import psycopg
import pymysql
import pytest

from support.mariadb import mariadb
from support.postgres import postgres


@pytest.fixture(scope="package")
def _postgres():
    with postgres() as fields:
        yield fields


@pytest.fixture(scope="package")
def _mariadb():
    with mariadb() as fields:
        yield fields


class Database:
    """The database behind the project's connection `db`. Calling it runs statements and commits each."""

    def __init__(self, fields, stack):
        self.fields = fields
        self._stack = stack
        self._cursor = self.session().cursor()

    def session(self):
        fields = self.fields
        if fields["conn_type"] == "sqlite":
            session = sqlite3.connect(fields["host"], isolation_level=None)
        else:
            place = {"host": fields["host"], "port": fields["port"], "user": fields["login"], "autocommit": True}
            if fields["conn_type"] == "postgres":
                session = psycopg.connect(**place, dbname=fields["schema"])
            else:
                session = pymysql.connect(**place, database=fields["schema"])
        return self._stack.enter_context(closing(session))

    def __call__(self, *statements):
        for statement in statements:
            self._cursor.execute(statement)


@pytest.fixture
def database(request, project):
    """SQLite, unless a test's parameter says "postgres", "psycopg2" or "mariadb". It has no table `t`."""
    name = getattr(request, "param", "sqlite")
    if name == "sqlite":
        fields = {"conn_type": "sqlite", "host": str(project.root / "100% #1?.db")}
    elif name == "psycopg2":
        fields = request.getfixturevalue("_postgres") | {"extra": {"sqlalchemy_scheme": "postgresql+psycopg2"}}
    else:
        fields = request.getfixturevalue(f"_{name}")
    project.connect("db", **fields)
    with ExitStack() as stack:
        database = Database(fields, stack)
        database("DROP TABLE IF EXISTS t")
        yield database
