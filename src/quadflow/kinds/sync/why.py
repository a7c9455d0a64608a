"""Which file of which commit a statement comes from."""

from collections.abc import Iterator

from quadflow.core.redaction import redacted
from quadflow.datasets.version import details_in
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.kinds.sync.state import FileDetails, SyncState
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Reason, Source


class SyncExplainer(Explainer[SyncSpec]):
    """Each file is a part, so the repository need not be asked."""

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        spec, state = self.spec.model, self.version.state_as(SyncState)
        assert state
        for path in origin.parts:
            source = Source(path, repository=redacted(spec.repository), commit=state.commit)
            if path in self.version.held:  # Its statements are those of a commit that is not recorded.
                source = Source(path, repository=source.repository)
            [details] = details_in(self.version.parts.filter(part=path), FileDetails).values()
            if (converter := spec.xslt or spec.python) and not details.unconverted:
                yield Reason(
                    f"converted by {converter}", self.place("xslt" if spec.xslt else "python"), sources=[source]
                )
            else:
                yield Reason("loaded from a repository", self.place("repository"), sources=[source])
