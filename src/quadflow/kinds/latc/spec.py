"""The spec of `kind: latc`."""

from typing import Any, Literal

from pydantic import Field

from quadflow.core.models import OneOrMore, Scalar
from quadflow.linking.readers.source_specs import Redirect
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName

FRONT_PAGE_ERRORS = (400, 500)  # What the console's front page answers in some set-ups that work.
WAIT_SECONDS = "wait_seconds"
OPTIONS: Parameter[dict[str, Any]] = Parameter(
    "options", {}, 'Other names for the result files, or another results host, as in {"--links-file": "x.nt"}.'
)
_MODULE = "quadflow.kinds.latc.steps"
_STEPS = (
    Step("wait", f"{_MODULE}:wait", "Waits for the console.", operator="quadflow.kinds.latc.operators:ConsoleSensor"),
    Step("fetch", f"{_MODULE}:fetch", "Lists the console's tasks and applies the blacklist."),
    Step("run", f"{_MODULE}:run", "Runs one spec, writes its folder and tells the console.", fan_out=True),
    Step("summarize", f"{_MODULE}:summarize", "Writes the day's report, and posts what is left.", after_failure=True),
    Step("register", f"{_MODULE}:register", "Sends each VoID description to the MDS."),
)


class LatcSpec(SpecModel):
    """The LATC runtime: runs a console's link specs, and publishes their links in dated folders with VoID."""

    kind: Literal["latc"]
    config: str | None = None
    """The runtime's configuration file, with lines of `KEY = value`."""
    options: dict[str, Scalar] = Field(default_factory=dict)
    """Settings that override the file's, spelled as its keys (`RESULTS_HOST`) or as options (`--results-host`)."""
    console: str | None = None
    """An Airflow connection with the console's address, and its API key as the password."""
    mds: str | None = None
    """An Airflow connection with the MDS's address, and its API key as the password."""
    blacklist: str | None = None
    """A file with the titles not to run, one a line. By default `blacklist` beside the configuration, if it exists."""
    void_template: str | None = None
    """The VoID template. By default `voidtmpl` beside the configuration, or else a built-in description."""
    links: OneOrMore[DatasetName] = Field(default_factory=list)
    """Link specs of this project, whose accepted links are published and reported like the console's."""
    sources: dict[str, Redirect] = Field(default_factory=dict)
    """What to read in place of an endpoint that the console's specs name, by its address."""
    allow_hosts: OneOrMore[str] = Field(default_factory=list)
    """The hosts whose endpoints the console's specs may query: `HOST`, `HOST:PORT` or `*.DOMAIN`. By default none."""
    on_error: Literal["fail", "skip"] | None = None
    """As in a link spec, for the console's specs: what a number, date or place that cannot be read does."""
    wait_seconds: int = Field(600, ge=1)
    """How long a run in Airflow waits for the console."""
    load_seconds: float = Field(10_800, gt=0)
    """How long one spec may take to read its endpoints."""

    def plan(self) -> Plan:
        redirected = (source.dataset for source in self.sources.values() if source.dataset)
        return Plan(
            summary="Runs link specs as the LATC runtime does",
            steps=_STEPS,
            reads=tuple(dict.fromkeys([*self.links, *redirected])),
            writes_remote=True,
            parameters=(Parameter(WAIT_SECONDS, self.wait_seconds, "How long to wait for the console."), OPTIONS),
        )
