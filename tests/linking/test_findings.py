"""What the first release stored about a linkage still opens, explains and runs."""

import json
import shutil
from pathlib import Path

import polars as pl

from quadflow.datasets.version import Version, details_in
from quadflow.kinds.link.review import Review
from quadflow.linking.findings import LinkageState, upgrade_format_1
from quadflow.linking.readers.paths import spell_path
from support.links import linked, triples
from support.projects import EX

SAMPLE = Path(__file__).parents[1] / "format/1"


def use_sample(project):
    for folder in ("datasets/links", "verdicts"):
        shutil.copytree(SAMPLE / "storage" / folder, project.root / ".quadflow" / folder)
    shutil.copy(SAMPLE / "include/specs/links.yaml", project.root / "include/specs")


def test_the_sample_explains_and_its_first_run_loses_nothing(project):
    use_sample(project)
    review = Review(project.catalog, "links")
    explained = review.explain(f"{EX}l/b", f"{EX}r/b")
    assert (explained.score, explained.band, explained.verdict) == (1, "rejected", "reject")
    assert review.pending() == 0 and review.pairs("accepted").total == 1
    for side in "lr":
        project.write(f"{side}.nt", triples({name: {"v": name} for name in "ab"}, side))
    assert project.run("links")["status"] == "unchanged" and linked(project) == {("a", "a")}
    project.cli("restore", "links", 0)
    assert Review(project.catalog, "links").reports()[0].accepted == 2


def test_every_piece_of_an_old_rule_is_read(project):
    use_sample(project)
    details = json.loads(project.dataset("links").current().parts["details"][0])
    steps = [
        {"type": "HasValue", "predicate": f"{EX}n", "operator": ">", "value": 5.0},
        {"type": "Hop", "predicate": f"{EX}v", "backward": False},
        {"type": "HasLanguage", "tag": "en", "negated": False},
    ]
    input = {"type": "Transform", "function": "trim", "inputs": [{"type": "Path", "steps": steps}], "settings": []}
    compare = details["rule"]["root"] | {"inputs": [input, input]}
    details["rule"]["root"] = {"type": "Aggregate", "function": "max", "children": [compare]}
    old = Version("links", None, known_parts=pl.DataFrame({"part": ["links"], "details": [json.dumps(details)]}))
    (path,) = details_in(upgrade_format_1(old).parts, LinkageState)["links"].rule.paths(0)
    assert spell_path(path, {"ex": EX}) == "[ex:n > 5]/ex:v[@lang = 'en']"
