"""A real Jena with a TDB2 database in memory, on a loopback port."""

import shutil
import zipfile
from pathlib import Path

from quadflow.airflow.launcher import free_port
from support.needs import need
from support.servers import serving

_JARS = Path("/usr/share/java")
_LIBRARIES = (
    "jena-arq jena-base jena-core jena-dboe-base jena-dboe-index jena-dboe-storage jena-dboe-trans-data "
    "jena-dboe-transaction jena-iri jena-tdb2 commons-codec commons-compress commons-csv commons-io commons-lang3 "
    "dexx.collection gson guava httpclient httpcore jackson-core jackson-databind jakarta.json-api jsonld-java "
    "protobuf slf4j-api slf4j-nop thrift titanium-json-ld"
)


def serving_jena(folder):
    """Yields the server's address."""
    need(shutil.which("javac") and (_JARS / "jena-tdb2.jar").exists(), "Debian's libapache-jena-java and a JDK")
    port = free_port()
    resources = Path(folder, "resources")
    _unpack_messages(resources)
    class_path = ":".join([str(resources), *(str(_JARS / f"{name}.jar") for name in _LIBRARIES.split())])
    source = Path(__file__).with_name("JenaServer.java")
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    return serving(["java", *quick_start, "--class-path", class_path, source, str(port)], port)


def _unpack_messages(folder):
    """Debian's build moves Xerces' classes to the package `xerces`, but not the messages that they load from there."""
    with zipfile.ZipFile(_JARS / "jena-core.jar") as jar:
        for name in jar.namelist():
            if name.startswith("org/apache/jena/ext/xerces/") and name.endswith(".properties"):
                copy = folder / name.removeprefix("org/apache/jena/ext/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(jar.read(name))
