"""A large JSON list is read a stretch at a time. It must give what a parser of the whole document gives."""

import json
import random

import pytest

from quadflow.errors import DataError
from quadflow.records import json_files
from support.files import mapped
from support.projects import EX

TEXTS = ["", "x", "},{", '"},{"', "}]", "[{", "\\", "é"]


def anything(rng, depth):
    match rng.randrange(4) if depth else 0:
        case 0:
            return rng.choice(TEXTS)
        case 1:
            return {f"k{n}": anything(rng, depth - 1) for n in range(rng.randrange(3))}
        case _:
            return [{"k": anything(rng, depth - 1)} for _ in range(rng.randrange(6))]


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch, project):
    monkeypatch.setattr(json_files, "BATCH_BYTES", 300)
    project.mapping(["a.json"], {"node": EX + "{id}", "properties": {"ex:n": "n"}})


@pytest.mark.parametrize("seed", range(8))
def test_no_record_is_lost_or_made_up(project, seed):
    rng = random.Random(seed)
    records = [{"rest": anything(rng, 3), "id": n, "n": rng.choice(TEXTS[1:])} for n in range(60)]
    project.write("a.json", json.dumps(records, indent=rng.choice([None, 0, 2])))
    assert project.build() == {
        f"<{record['id']}> <n> {json.dumps(record['n'], ensure_ascii=False)}" for record in records
    }


@pytest.mark.parametrize(
    ("fault", "line"), [('{"id": 1,, "n": 1}', 52), ('{"id": 1}], [{"id": 2}', 52), ('{"id": 1, "n": [{}', 102)]
)
def test_a_fault_far_into_the_list_is_placed_and_nothing_is_committed(project, fault, line):
    records = [json.dumps({"id": n, "n": n}) for n in range(100)]
    records[50] = fault
    project.write("a.json", "[\n" + ",\n".join(records) + "\n]")
    with pytest.raises(DataError, match=f"a.json, line {line}: not valid JSON"):
        project.run()
    assert not project.dataset().current().exists


def test_records_that_share_a_line_have_different_rows(project):
    content = '{"items": [{"name": "Alder"}, {"name": "Birch"}]}\n'
    found = mapped(project, "a.jsonl", content, node="ex:{$row}", records="items")
    assert found == {'<1> <name> "Alder"', '<2> <name> "Birch"'}
