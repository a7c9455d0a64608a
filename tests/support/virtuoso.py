"""A real Virtuoso with a scratch database, on loopback ports only."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from quadflow.airflow.launcher import free_port
from support.needs import need
from support.servers import serving

LOGIN = PASSWORD = "dba"  # of every new database; `/sparql-auth` and `/sparql-graph-crud-auth` take it by digest
MAX_ROWS = 10_000  # as in the configuration that Debian ships: longer results are cut, with status 200

_CONFIGURATION = """\
[Database]
DatabaseFile = virtuoso.db
ErrorLogFile = virtuoso.log
LockFile = virtuoso.lck
TransactionFile = virtuoso.trx
xa_persistent_file = virtuoso.pxa
TempStorage = TempDatabase

[TempDatabase]
DatabaseFile = virtuoso-temp.db
TransactionFile = virtuoso-temp.trx

[Parameters]
ServerPort = 127.0.0.1:{sql_port}
DisableUnixSocket = 1
CaseMode = 2
NumberOfBuffers = 10000
MaxDirtyBuffers = 6000

[HTTPServer]
ServerPort = 127.0.0.1:{http_port}
ServerThreads = 10
MaxKeepAlives = 10
KeepAliveTimeout = 10
Charset = UTF-8

[SPARQL]
ResultSetMaxRows = {max_rows}
MaxQueryExecutionTime = 60
"""


@contextmanager
def serving_virtuoso(folder):
    """Yields the server's address. Anyone may query `/sparql` under it."""
    need(shutil.which("virtuoso-t"), "Debian's virtuoso-opensource-7-bin")
    sql_port = http_port = free_port()
    while http_port == sql_port:
        http_port = free_port()
    configuration = Path(folder) / "virtuoso.ini"
    configuration.parent.mkdir(parents=True, exist_ok=True)
    configuration.write_text(_CONFIGURATION.format(sql_port=sql_port, http_port=http_port, max_rows=MAX_ROWS))
    with serving(["virtuoso-t", "+foreground", "+configfile", configuration], http_port, cwd=folder) as url:
        yield url
