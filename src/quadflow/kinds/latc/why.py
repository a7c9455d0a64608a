"""Which task's published links have a statement."""

import re
from collections.abc import Iterator

from quadflow.core.storage import Storage
from quadflow.kinds.latc.config import load_config
from quadflow.kinds.latc.spec import LatcSpec
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Place, Reason


class LatcExplainer(Explainer[LatcSpec]):
    """It searches the latest day's folder."""

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        config = load_config(self.spec.model, self.spec.document, self.workspace.settings.project)
        results, line = Storage.at(config.results), " ".join([*origin.statement.terms, "."]).encode()
        days = [folder for folder in results.folders() if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", folder)]
        for day in sorted(days)[-1:]:
            for task in sorted((results / day).folders()):
                folder = results / day / task
                if folder.size(config.links_file) and line in (lines := folder.get(config.links_file).splitlines()):
                    published = f"Published in {folder.address(config.links_file)}, line {lines.index(line) + 1}."
                    yield Reason(
                        f"linked by the task {task}, on {day}", Place(folder.address(config.spec_file)), [published]
                    )
