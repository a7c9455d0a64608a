"""What `quadflow query --federation NAME` asks."""

from collections.abc import Mapping, Sequence

from quadflow.cli.terminal import tell
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.messages import suggest
from quadflow.datasets.version import Quads
from quadflow.federation.answering import FederatedQuery, Federation
from quadflow.federation.report import QueryReport
from quadflow.kinds.federation.spec import FederationSpec
from quadflow.sparql.engine.answers import Answer
from quadflow.sparql.parser import parse


class TerminalFederation:
    """A federation as the `LiveSources` of `quadflow query`. Its warnings go to standard error."""

    def __init__(self, workspace: TerminalWorkspace, spec: FederationSpec, user: str | None, partial: bool) -> None:
        self._workspace = workspace
        self._spec = spec
        self._user = user
        self._partial = partial
        self.datasets = spec.datasets
        self.prefixes = spec.query_prefixes(workspace.prefixes())
        if spec.has_things and user is None:
            tell(f"Without --as, no things are asked.{suggest('', spec.neighbourhoods)}")
        elif spec.has_things and user is not None and user not in spec.neighbourhoods:
            tell(f"{user!r} is not under `neighbourhoods`.{suggest(user, spec.neighbourhoods)}")

    def answer(self, text: str, sources: Sequence[Quads], classes: Mapping[str, str]) -> Answer:
        answer, _ = self._ask(text, sources, classes, explain=False)
        assert answer is not None
        return answer

    def explain(self, text: str, sources: Sequence[Quads], classes: Mapping[str, str]) -> str:
        _, report = self._ask(text, sources, classes, explain=True)
        return report.explanation()

    def _ask(
        self, text: str, sources: Sequence[Quads], classes: Mapping[str, str], *, explain: bool
    ) -> tuple[Answer | None, QueryReport]:
        federation = Federation(self._spec, self._workspace.settings.project, self._workspace.connection, sources)
        answer, report = federation.ask(
            FederatedQuery(parse(text, self.prefixes), self._user, self._partial, explain, classes)
        )
        for warning in report.warnings:
            tell(warning)
        return answer, report
