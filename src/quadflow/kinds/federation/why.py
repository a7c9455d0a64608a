"""What made a statement of a federation's kept answer."""

from collections.abc import Iterator

from quadflow.core.messages import listing
from quadflow.kinds.federation.spec import FederationSpec
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Reason


class FederationExplainer(Explainer[FederationSpec]):
    """What the live sources replied is not kept, and asking them again would give other values."""

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        if not self.version.exists:
            return
        spec = self.spec.model
        sources = [
            *(self.show(f"<{cls}>") for cls in spec.classes),
            *spec.fdc,
            *(["things"] if spec.has_things else []),
        ]
        details = [f"It asked {listing(sources)}, whose replies are not kept."]
        if spec.datasets:
            details.append(f"It also read {listing(spec.datasets)}.")
        text = f"answered to {spec.user} by live sources, at {self.committed:%Y-%m-%d %H:%M:%S} UTC"
        yield Reason(text, self.place("query"), details)
