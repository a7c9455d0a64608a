"""One spec of a day's run: from the console or the project to its folder of results."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from urllib.parse import quote

import msgspec
import polars as pl
from lxml import etree

from quadflow.core.messages import count
from quadflow.core.redaction import redacted
from quadflow.core.scratch import scratch_file
from quadflow.core.storage import Storage
from quadflow.core.text import InputFile
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.errors import QuadflowError
from quadflow.kinds.latc.config import LOG_FILE, Config
from quadflow.kinds.latc.services import Console, ConsoleTask
from quadflow.kinds.latc.spec import LatcSpec
from quadflow.linking import reports, void
from quadflow.linking.engine.planner import plan_search
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch
from quadflow.linking.engine.selection import select
from quadflow.linking.findings import Record
from quadflow.linking.link_files import as_quads, ntriples, read_judged
from quadflow.linking.model import EndpointSource, Linkage
from quadflow.linking.readers.silk import read_silk
from quadflow.linking.sources.endpoints import open_endpoint
from quadflow.linking.sources.sides import Sources
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.remote.http import redact
from quadflow.remote.sparql import OutOfTime
from quadflow.runtime.context import Context
from quadflow.runtime.registry import open_specs

SUCCESS, FAILED, ONGOING = "SUCCESS", "FAILED", "ONGOING"
PROBE_SECONDS = 120
_SECRET_PARAMETERS = ("login", "password", "additionalparameters", "queryparameters")
_CHECKS = ("positive", "negative")


class LatcJob(msgspec.Struct):
    task: ConsoleTask
    slug: str
    is_local: bool = False
    is_blacklisted: bool = False


class JobResult(msgspec.Struct):
    status: str
    message: str
    size: int = -1
    seconds: float = 0
    has_spec: bool = False
    is_posted: bool = False


def public_url(config: Config, day: str, job: LatcJob, file: str) -> str:
    return f"{config.results_url}/{day}/{quote(job.slug)}/{quote(file)}"


def without_credentials(root: etree._Element) -> bytes:
    """The parser has dropped the comments, where old passwords linger."""
    clean = etree.fromstring(xml_bytes(root))
    for parameter in clean.iter("Param"):
        value = parameter.get("value", parameter.text or "").strip()
        if parameter.get("name", "").lower() in _SECRET_PARAMETERS:
            value = ""
        elif parameter.get("name") in ("endpointURI", "uri", "url") and "://" in value:
            value = redact(value)
        else:
            continue
        parameter.set("value", value)
        parameter.text = None
    return xml_bytes(clean)


@dataclass
class JobRun:
    context: Context[LatcSpec]
    config: Config
    console: Console | None
    day: str
    job: LatcJob
    _log: list[str] = field(default_factory=list)
    _has_spec: bool = False

    def __post_init__(self) -> None:
        self._folder = Storage.at(self.config.results) / self.day / self.job.slug

    def run(self) -> JobResult:
        """Whatever goes wrong ends only this job, and is its result."""
        started = time.monotonic()
        try:
            self._open_folder()
        except (QuadflowError, OSError) as error:
            return JobResult(FAILED, f"RESULT STORAGE DOWN {str(error).splitlines()[0]}")
        try:
            result = JobResult(ONGOING, "Unpredicted") if self.job.is_blacklisted else self._link()
        except OutOfTime:
            result = JobResult(ONGOING, "Terminates Process due to long loading time", -2)
        except Exception as error:
            result = JobResult(FAILED, str(error) if isinstance(error, QuadflowError | OSError) else repr(error))
        if result.status != SUCCESS:  # An earlier run of the day must not leave links beside this one's failure.
            self._folder.delete([self.config.void_file, self.config.links_file])
        result.seconds, result.has_spec = time.monotonic() - started, self._has_spec
        self._note(f"{result.status}: {result.message}")
        self._folder.put(LOG_FILE, "".join(self._log).encode())
        return result

    def _open_folder(self) -> None:
        """The day's earlier links stay for now, so that a run that is killed loses none."""
        self._note("Blacklisted" if self.job.is_blacklisted else "Started")
        self._folder.put(LOG_FILE, "".join(self._log).encode())
        self._folder.delete([self.config.spec_file, *(f"{n}QA.nt" for n in _CHECKS)])

    def _link(self) -> JobResult:
        retrieved = _now()
        found = self._local() if self.job.is_local else self._fetched()
        links = ntriples(pl.concat(quads for _, quads in found))
        self._folder.put(self.config.links_file, links)
        size = links.count(b"\n")
        linksets = [linkset for linkset, _ in found]
        self._folder.put(self.config.void_file, self._description(linksets, size, retrieved).encode())
        return JobResult(SUCCESS, f"{size} Links generated successfully", size)

    def _local(self) -> list[tuple[void.Linkset, pl.DataFrame]]:
        """The links of one of the project's own specs, described by what its last run recorded."""
        root, name = self.context.settings.project, self.job.task.title
        spec = open_specs(root).outline(name)
        self.context.catalog.read(name)  # Says so if it was never built.
        if spec.plan.files:  # The only file in a link spec's plan is its Silk file.
            silk = spec.plan.files[0]
            self._save(without_credentials(parse_xml(InputFile(silk, root / silk))))
        else:
            self._save(redacted(spec.text).encode())
        version, found = self.context.catalog.dataset(name).current(), []
        for part, details in version.parts["part", "details"].rows():
            report = msgspec.json.decode(details, type=Record).report
            quads = pl.concat(
                [pl.DataFrame(schema=QUAD_SCHEMA), *(rows.drop("part") for rows in version.frames_of([part]))]
            )
            names, endpoints = ([side[key] for side in report["sides"]] for key in ("name", "endpoint"))
            found.append((void.Linkset(names, endpoints, report["predicate"], quads.n_unique()), quads))
        return found

    def _fetched(self) -> list[tuple[void.Linkset, pl.DataFrame]]:
        assert self.console
        with scratch_file(self.console.specification(self.job.task)) as path:
            root = parse_xml(InputFile(self.config.spec_file, path))
        self._save(without_credentials(root))
        # Without a folder the spec can name no file, and its outputs are never looked at.
        found = read_silk(root, self.config.spec_file, None, self.config.redirects)
        for source in dict.fromkeys(side.source for linkage in found for side in linkage.sides):
            if isinstance(source, EndpointSource):
                self._probe(source)
        deadline = time.monotonic() + self.context.spec.model.load_seconds
        sources = Sources(self.context.catalog.read, self.context.connections, self.context.progress, deadline)
        results = [(linkage, self._discover(linkage, sources)) for linkage in found]
        self._check(pl.concat(quads for _, quads in results))
        return [(void.Linkset.of(linkage, quads.n_unique()), quads) for linkage, quads in results]

    def _probe(self, source: EndpointSource) -> None:
        once_more = replace(source, retries=min(source.retries, 1), retry_seconds=min(source.retry_seconds, 1))
        endpoint = open_endpoint(once_more, self.context.connections, time.monotonic() + PROBE_SECONDS)
        try:
            endpoint.probe()
        except QuadflowError as error:
            self.context.progress.note(str(error))  # Not into the public log: it quotes what the address answered.
            raise QuadflowError(f"{endpoint} DOWN") from None

    def _discover(self, linkage: Linkage, sources: Sources) -> pl.DataFrame:
        """As in LATC, every link at or above the threshold counts: there is no verify band."""
        assert linkage.rule
        sides, selection = sources.read(linkage, linkage.rule), linkage.selection
        scorer = Scorer(linkage.rule, sides)
        search = PairSearch(scorer, plan_search(scorer, linkage.prefixes), selection.limit and selection.limit + 2)
        self._note(f"{len(sides[0]):,} by {len(sides[1]):,} entities: {search.plan.summary}")
        for note in reports.coverage(replace(linkage, notes=()), scorer)["notes"]:
            self._note(note)
        with self.context.progress.bar("Scoring", len(sides[0])) as advance:
            pairs = search.run(range(len(sides[0])), advance).pairs.with_columns(verdict=pl.lit(None, pl.String))
        links = select(pairs, linkage.rule, selection, (sides[0].iris, sides[1].iris))
        return as_quads(links, selection.predicate, selection.inverse)

    def _check(self, quads: pl.DataFrame) -> None:
        """The links that the console's reference sets also list. A set that cannot be read does not undo the run."""
        assert self.console
        for name in _CHECKS:
            try:
                with scratch_file(self.console.reference(self.job.task, name)) as path:
                    known = read_judged(f"{name}.nt", path)
            except QuadflowError as error:
                self._note(f"The {name} reference links could not be read: {error}")
                continue
            if known.height:
                listed = quads.join(as_quads(known, ""), on=["s", "o"], how="semi")
                self._folder.put(f"{name}QA.nt", ntriples(listed))
                self._note(f"Found {listed.height:,} of {count(known.height, f'{name} reference link')}")

    def _description(self, linksets: list[void.Linkset], size: int, retrieved: str) -> str:
        config, task, console = self.config, self.job.task, None if self.job.is_local else self.console
        facts = {
            "datadump": public_url(config, self.day, self.job, config.links_file),
            "specURL": public_url(config, self.day, self.job, config.spec_file),
            "linksetcreatedtime": _now(),
            "specretrievedtime": retrieved,
            "speccreatedtime": task.created,
            "specmodifiedtime": task.modified,
            "specauthor": task.author or None,
            "SilkSpecID": str(task.identifier),
            "SilkSpecTitle": self.job.slug,
            "SilkSpecAPIResource": console.address_of(task) if console else None,
            "consolehost": redact(console.url) if console else None,
        }
        if config.template:
            text = void.fill(config.template, facts | linksets[0].facts() | {"triples": str(size)})
            if not (fault := void.turtle_fault(text, public_url(config, self.day, self.job, config.void_file))):
                return text
            self._note(f"The VoID template does not give valid Turtle here, so the built-in one is used: {fault}")
        return void.built_in(linksets, facts)

    def _save(self, spec: bytes) -> None:
        self._folder.put(self.config.spec_file, spec)
        self._has_spec = True

    def _note(self, message: str) -> None:
        self._log.append(f"{_now()} {message}\n")
        self.context.progress.note(f"{self.job.slug}: {message}")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
