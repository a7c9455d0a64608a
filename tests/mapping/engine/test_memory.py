"""A batch is large and the garbage collector rare, so no cycle may hold on to one."""

import gc

from quadflow.records.batch import Batch


def test_no_batch_outlives_its_run(project):
    project.write("things.json", [{"id": "a", "n": 1}])
    project.mapping(["things.json"], {"node": "ex:thing/{id}", "properties": {"rdf:value": "n"}}, name="things")

    def batches():
        return sum(Batch in type(each).__mro__ for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = batches()
        assert project.run("things")["status"] == "committed"
        assert batches() == before
    finally:
        gc.enable()
