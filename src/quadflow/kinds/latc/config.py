"""The runtime's settings, from its configuration file and the spec."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.redaction import remember
from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError
from quadflow.kinds.latc.spec import LatcSpec
from quadflow.linking.readers.silk import Redirects
from quadflow.linking.readers.yaml_sources import read_redirects
from quadflow.remote.hosts import AllowedHosts
from quadflow.runtime.registry import open_specs
from quadflow.specs.document import Document

_HOSTS = ("LATC_CONSOLE_HOST", "RESULTS_HOST", "MDS_HOST")
_FILES = {"LINKS_FILE_STORE": "links.nt", "SPEC_FILE": "spec.xml", "VOID_FILE": "void.ttl"}
_HADOOP = ("HADOOP_PATH", "HADOOP_USER")
_KEYS = (*_HOSTS, *_FILES, *_HADOOP, "API_KEY", "API_KEY_CONSOLE", "API_KEY_MDS", "RESULT_LOCAL_DIR")
# Whoever may start a run must not decide where the keys are sent, or which folder is written to.
_SET_BY_RUNS = ("RESULTS_HOST", *_FILES, *_HADOOP)
_SYNONYMS = {"LINKS_FILE": "LINKS_FILE_STORE", "HDFS_USER": "HADOOP_USER"}
LOG_FILE = "report.log"


@dataclass(frozen=True)
class LatcConfig:
    results: str  # A folder or an S3 address.
    results_url: str
    links_file: str
    spec_file: str
    void_file: str
    console_url: str | None = field(repr=False)
    console_key: str = field(repr=False)
    mds_url: str | None = field(repr=False)
    mds_key: str = field(repr=False)
    blacklist: frozenset[str]  # Of slugs in lower case.
    template: str | None
    redirects: Redirects
    allowed_hosts: tuple[str, ...]  # Where the addresses in the console's specs may lead.
    unused: tuple[str, ...]


def slug_of(title: str) -> str:
    return "".join(title.split()).replace("->", "To")


def check(spec: LatcSpec, document: Document, root: Path) -> list[Problem]:
    try:
        load_config(spec, document, root)
    except SpecError as error:
        return error.problems
    return []


def load_config(
    spec: LatcSpec, document: Document, root: Path, of_run: Mapping[str, object] | None = None
) -> LatcConfig:
    """Raises `SpecError` with every problem."""
    reader = _ConfigReader(document, root)
    folder = Path(spec.config or "").parent
    if spec.config:
        reader.take_file(spec.config)
    for key, value in spec.options.items():
        reader.take(key, value, root, document.problem(("options", key), ""))
    for key, given in (of_run or {}).items():
        place = Problem("the run's options", None, key, "only the spec or its configuration file can set that.")
        if _key_of(key) in _KEYS and _key_of(key) not in _SET_BY_RUNS:
            reader.problems.append(place)
        else:
            reader.take(key, str(given), root, place)
    values = reader.values
    console_key, mds_key = (values.get(key, values.get("API_KEY", "")) for key in ("API_KEY_CONSOLE", "API_KEY_MDS"))
    remember(console_key, mds_key)
    is_local = bool(spec.links) and not spec.console and "LATC_CONSOLE_HOST" not in values
    for key, is_met in [
        ("RESULTS_HOST", "RESULTS_HOST" in values),
        ("LATC_CONSOLE_HOST", is_local or spec.console or "LATC_CONSOLE_HOST" in values),
        ("API_KEY_CONSOLE", is_local or spec.console or console_key),
        ("API_KEY_MDS", spec.mds or mds_key or "MDS_HOST" not in values),
    ]:
        if not is_met:
            reader.problems.append(document.problem(("config",), f"{key} is missing. Set it in the file or `options`."))
    names = [values.get(key, default) for key, default in _FILES.items()]
    if len({name.lower() for name in [*names, LOG_FILE]}) <= len(names):
        reader.problems.append(document.problem(("config",), f"{', '.join(_FILES)} must name different files."))
    blacklist = reader.text("blacklist", spec.blacklist, folder / "blacklist") or ""
    template = reader.text("void_template", spec.void_template, folder / "voidtmpl")
    for name in spec.links:
        other = open_specs(root).valid.get(name)
        if other and other.model.kind != "link":
            reader.problems.append(document.problem(("links",), f"{name!r} is not of `kind: link`."))
    for number, host in enumerate(spec.allow_hosts):
        try:
            AllowedHosts([host])
        except ValueError as error:
            reader.problems.append(document.problem(("allow_hosts", number), f"{host!r} names no host. {error}"))
    for address in spec.sources:
        if not address.lower().startswith(("http://", "https://")):
            reader.problems.append(document.problem(("sources", address), "name an endpoint by its address."))
    if reader.problems:
        raise SpecError(reader.problems)
    links_file, spec_file, void_file = names
    # Under `sources` the project names an endpoint itself, unless it reads something else in its place.
    named = (
        place.endpoint or address for address, place in spec.sources.items() if place.endpoint or not place.has_place
    )
    return LatcConfig(
        results=values.get("RESULT_LOCAL_DIR", str(root / folder / "results")),
        results_url=values["RESULTS_HOST"],
        links_file=links_file,
        spec_file=spec_file,
        void_file=void_file,
        console_url=values.get("LATC_CONSOLE_HOST"),
        console_key=console_key,
        mds_url=values.get("MDS_HOST"),
        mds_key=mds_key,
        blacklist=frozenset(filter(None, (slug_of(line).lower() for line in blacklist.splitlines()))),
        template=template,
        redirects=read_redirects(spec.sources, document, root, spec.all_prefixes),
        allowed_hosts=(*spec.allow_hosts, *named),
        unused=tuple(key for key in _HADOOP if key in values),
    )


def _key_of(spelled: str) -> str:
    key = spelled.lstrip("-").replace("-", "_").upper()
    return _SYNONYMS.get(key, key)


@dataclass
class _ConfigReader:
    document: Document
    root: Path
    values: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def text(self, key: str, stated: str | None, default: Path) -> str | None:
        path = self.root / (stated or default)
        try:
            if path.is_file():
                return InputFile(stated or str(default), path).text()
            if stated and (reason := missing_file(self.root, stated)):
                self.problems.append(self.document.problem((key,), reason))
        except DataError:
            self.problems.append(Problem(stated or str(default), None, "", "not UTF-8 text. Save it as UTF-8."))
        return None

    def take_file(self, file: str) -> None:
        for number, line in enumerate((self.text("config", file, Path(file)) or "").splitlines(), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            # The line is never quoted in a message, because it may hold a key.
            if entry := re.fullmatch(r"\s*([\w-]+)\s*=(.*)", line) or re.fullmatch(r"\s*(--[\w-]+)\s(.*)", line):
                value = re.sub(r"\s[#;].*", "", entry[2])
                self.take(entry[1], value, (self.root / file).parent, Problem(file, number, entry[1], ""))
            else:
                self.problems.append(Problem(file, number, "", "expected KEY = value."))

    def take(self, spelled: str, value: str, folder: Path, place: Problem) -> None:
        key, value = _key_of(spelled), value.strip()
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        if not value and key in _KEYS:
            return
        reason = None
        if key not in _KEYS:
            reason = f"unknown key.{suggest(key, _KEYS)}"
        elif key in _HOSTS and not re.fullmatch(r"https?://[^/\s@]+(?:/\S*)?", value):
            reason = "expected an address that starts with http:// or https://, without a login."
        elif key in _FILES and not re.fullmatch(r"\w[\w.-]*", value):
            reason = f"{value!r} is not a plain file name."
        elif key == "RESULT_LOCAL_DIR" and "://" not in value:
            value = str(folder / value)
        if reason:
            self.problems.append(Problem(place.file, place.line, place.key, reason))
        self.values[key] = value if key.startswith("API_KEY") else value.rstrip("/")
