"""One spec of a day's run: from the console or the project to its folder of results."""

import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import msgspec
import polars as pl
from lxml import etree

from quadflow.core.messages import count
from quadflow.core.redaction import masked, redacted
from quadflow.core.storage import Storage
from quadflow.core.text import InputFile
from quadflow.core.turns import Turn
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.datasets.version import Version, details_in
from quadflow.errors import NotBuiltError, QuadflowError
from quadflow.kinds.latc.config import LOG_FILE, LatcConfig
from quadflow.kinds.latc.results import ResultFiles
from quadflow.kinds.latc.services import ConsoleTask, LatcConsole
from quadflow.kinds.latc.spec import LatcSpec
from quadflow.kinds.latc.void_template import fill, linkset_facts, turtle_error
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch, pairs_to_keep, twins_for
from quadflow.linking.engine.selection import JUDGED_PAIRS, select
from quadflow.linking.findings import LinkageState
from quadflow.linking.link_files import as_quads, ntriples, read_judged
from quadflow.linking.model import EndpointSource, Linkage, LinkRule
from quadflow.linking.readers.silk import read_silk
from quadflow.linking.readers.silk_projects import read_project
from quadflow.linking.reports import LinkReport, coverage
from quadflow.linking.sources.endpoints import open_endpoint
from quadflow.linking.sources.sides import SideReader
from quadflow.linking.unreadable import refuse_unreadable
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.void import Linkset, describe_linksets
from quadflow.remote.hosts import AllowedHosts, HostNotAllowedError
from quadflow.remote.http import redact
from quadflow.remote.sparql import OutOfTime
from quadflow.runtime.context import Context
from quadflow.runtime.registry import kinds
from quadflow.runtime.state import as_seen_by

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


@dataclass(frozen=True)
class _LinkageQuads:
    report: LinkReport
    quads: pl.DataFrame


def public_url(config: LatcConfig, day: str, job: LatcJob, file: str) -> str:
    return f"{config.results_url}/{day}/{quote(job.slug)}/{quote(file)}"


def without_credentials(root: etree._Element) -> bytes:
    """A Silk spec as it may be published. The parser has already dropped the comments, where old passwords linger."""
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
    config: LatcConfig
    console: LatcConsole | None
    day: str
    turn: Turn
    job: LatcJob
    _log: list[str] = field(default_factory=list)
    _has_spec: bool = False

    def __post_init__(self) -> None:
        self._folder = Storage.at(self.config.results) / self.day / self.job.slug
        names = [self.config.links_file, self.config.void_file]
        self._results = ResultFiles(self.context, self.turn, self.day, self.job.slug, self._folder, names)

    def run(self) -> JobResult:
        """Run the job. Whatever goes wrong ends only this job, and is its result, unless a later run has begun."""
        started = time.monotonic()
        self.turn.refuse_if_overtaken()
        try:
            self._open_folder()
        except (QuadflowError, OSError) as error:
            return JobResult(FAILED, f"RESULT STORAGE DOWN {str(error).splitlines()[0]}")
        try:
            result = JobResult(ONGOING, "Unpredicted") if self.job.is_blacklisted else self._link()
        except OutOfTime:
            result = JobResult(ONGOING, "Terminates Process due to long loading time", -2)
        except Exception as error:
            message = str(error) if isinstance(error, QuadflowError | OSError) else repr(error)
            result = JobResult(FAILED, masked(message))  # It goes to the console and into public files.
        if result.status != SUCCESS:  # An earlier run of the day must not leave links beside this one's failure.
            self._results.replace({})
        self.turn.refuse_if_overtaken()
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
        links = ntriples(pl.concat(linkage.quads for linkage in found))
        size = links.count(b"\n")
        linksets = [replace(linkage.report.linkset(), triples=linkage.quads.n_unique()) for linkage in found]
        description = self._description(linksets, size, retrieved).encode()
        self._results.replace({self.config.links_file: links, self.config.void_file: description})
        return JobResult(SUCCESS, f"{size} Links generated successfully", size)

    def _local(self) -> list[_LinkageQuads]:
        """The links of one of the project's own specs, described by what its last run recorded."""
        root, name = self.context.settings.project, self.job.task.title
        spec = self.context.specs.outline(name)
        version = self.context.read(name)
        assert isinstance(version, Version)
        if silk := spec.document.value.get("silk"):
            self._save(without_credentials(_silk_to_publish(root, silk)))
        else:
            self._save(redacted(spec.text).encode())
        states = details_in(as_seen_by(kinds()[spec.model.kind], version).parts, LinkageState)
        if not states:
            raise NotBuiltError.of(name)
        found = []
        for part, state in states.items():
            frames = (rows.drop("part") for rows in version.frames_of([part]))
            found.append(_LinkageQuads(state.report, pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *frames])))
        return found

    def _fetched(self) -> list[_LinkageQuads]:
        assert self.console
        context, config = self.context, self.config
        root = parse_xml(InputFile.in_memory(config.spec_file, self.console.specification(self.job.task)))
        self._save(without_credentials(root))
        # Without a folder the spec can name no file, and its outputs are never looked at.
        linkages = read_silk(root, config.spec_file, None, config.redirects)
        hosts = AllowedHosts(config.allowed_hosts)
        for source in _endpoints(linkages):
            self._probe(source, hosts)
        deadline = time.monotonic() + context.spec.model.load_seconds
        reader = SideReader(
            context.settings.project, context.read, context.connections, context.progress, deadline, hosts
        )
        found = [self._discover(linkage, reader) for linkage in linkages]
        self._check(pl.concat(linkage.quads for linkage in found))
        return found

    def _probe(self, source: EndpointSource, hosts: AllowedHosts) -> None:
        once_more = replace(source, retries=min(source.retries, 1), retry_seconds=min(source.retry_seconds, 1))
        endpoint = open_endpoint(once_more, self.context.connections, time.monotonic() + PROBE_SECONDS, hosts)
        try:
            endpoint.probe()
        except HostNotAllowedError as error:
            raise QuadflowError(f"{endpoint} NOT ALLOWED: {error} The runtime's operator can add it there.") from None
        except QuadflowError as error:
            self.context.progress.note(str(error))  # Not into the public log: it quotes what the address answered.
            raise QuadflowError(f"{endpoint} DOWN") from None

    def _discover(self, linkage: Linkage, reader: SideReader) -> _LinkageQuads:
        """The links of one Interlink. As in LATC, all at or above the threshold count: there is no verify band."""
        assert isinstance(linkage.rule, LinkRule)
        rule, selection = linkage.rule, linkage.selection
        linkage = replace(linkage, notes=(), on_error=self.context.spec.model.on_error)
        sources, targets = sides = reader.read(linkage, rule)
        scorer = Scorer(rule, sides)
        refuse_unreadable(linkage, scorer)
        best = pairs_to_keep(selection)
        search = PairSearch.planned(scorer, twins_for(scorer, selection, best), linkage.prefixes, best)
        report = coverage(linkage, rule, sides, scorer.measures)
        for note in [f"{len(sources):,} by {len(targets):,} entities: {search.plan.summary}", *report.notes]:
            self._note(note)
        with self.context.progress.bar("Scoring", len(sources)) as advance:
            pairs = search.run(range(len(sources)), advance).pairs
        links = select(pairs, JUDGED_PAIRS.to_frame(), rule, selection, (sources.iris, targets.iris))
        return _LinkageQuads(report, as_quads(links, selection.predicate, selection.inverse))

    def _check(self, quads: pl.DataFrame) -> None:
        """Write the links that the console's reference sets list. A set that cannot be read does not undo the run."""
        assert self.console
        for name in _CHECKS:
            try:
                known = read_judged(InputFile.in_memory(f"{name}.nt", self.console.reference(self.job.task, name)))
            except QuadflowError as error:
                self._note(f"The {name} reference links could not be read: {error}")
                continue
            if known.height:
                listed = quads.join(as_quads(known, ""), on=["s", "o"], how="semi")
                self._folder.put(f"{name}QA.nt", ntriples(listed))
                self._note(f"Found {listed.height:,} of {count(known.height, f'{name} reference link')}")

    def _description(self, linksets: list[Linkset], size: int, retrieved: str) -> str:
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
            text = fill(config.template, facts | linkset_facts(replace(linksets[0], triples=size)))
            if not (error := turtle_error(text, public_url(config, self.day, self.job, config.void_file))):
                return text
            self._note(f"The VoID template does not give valid Turtle here, so the built-in one is used: {error}")
        return describe_linksets(
            linksets,
            title=self.job.slug,
            creator=facts["specauthor"],
            created=facts["linksetcreatedtime"],
            derived_from=facts["specURL"],
            dump=facts["datadump"],
        )

    def _save(self, spec: bytes) -> None:
        self._folder.put(self.config.spec_file, spec)
        self._has_spec = True

    def _note(self, message: str) -> None:
        self._log.append(f"{_now()} {masked(message)}\n")
        self.context.progress.note(f"{self.job.slug}: {message}")


def _silk_to_publish(root: Path, name: str) -> etree._Element:
    """A Workbench project also has datasets that no task reads. Any of their parameters could be a secret."""
    if not (project := read_project(root, name)):
        return parse_xml(InputFile(name, root / name))
    document, _ = project
    used = {side.get("dataSource") for side in document.iter("SourceDataset", "TargetDataset")}
    for sources in document.iterfind("DataSources"):
        sources[:] = [source for source in sources if source.get("id") in used]
    return document


def _endpoints(linkages: list[Linkage]) -> list[EndpointSource]:
    """The endpoints that the linkages read, each once."""
    sources = (side.source for linkage in linkages for side in linkage.sides)
    return list({(s.url, s.connection, s.graph): s for s in sources if isinstance(s, EndpointSource)}.values())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
