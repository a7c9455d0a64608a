"""Each fault, for every kind. FAULTS=all makes 1,000 kills, and meets the other faults at every moment of a run."""

import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

import pytest

from quadflow.errors import QuadflowError
from quadflow.runtime.registry import dialects
from quadflow.runtime.steps import run_step
from support.depth import DEPTH
from support.relay import Relay
from support.runs import IS_FULL, Run, can_mount
from support.scenarios import ENGINES, NAME, SCENARIOS, SECRET
from support.servers import Bucket
from support.stores import last_failure

pytestmark = pytest.mark.slow

ALL = SCENARIOS | ENGINES
KILLS = 1000 if IS_FULL else len(ALL) * DEPTH


def some_kinds(first):
    """For the faults that take longest: a third of the kinds for each level of depth."""
    return ALL if IS_FULL else [kind for number, kind in enumerate(SCENARIOS) if (number - first) % 3 < DEPTH]


def run(scenario, **fault):
    return Run(scenario.project, "run", NAME, **fault)


def recover(scenario):
    """The next run succeeds, and every version that was ever committed is still whole."""
    done = run(scenario).succeed()
    assert scenario.shows(scenario.edition), done.output
    history = [scenario.project.quads(version=entry.number) for entry in scenario.project.dataset().history()]
    editions = list(map(scenario.edition_of, history))
    assert (
        editions == sorted(editions, reverse=True) and len(history) == scenario.project.dataset().current().number + 1
    )
    return done


def moments(scenario, chance, few):
    """Some of a run's moments, one from each stretch of it. Before each, the input has moved on."""
    total = run(scenario).succeed().moments
    count = total if IS_FULL else min(few, total)
    for stretch in range(count):
        scenario.advance()
        yield chance.randrange(total * stretch // count, total * (stretch + 1) // count)


def check_ending(scenario, ended, cause):
    """It did its work, or it says why not and has left whole versions."""
    if not (failure := scenario.failure_of(ended)):
        assert scenario.shows(scenario.edition), ended.output
        return False
    assert re.search(cause, failure) and SECRET not in failure, failure
    assert set(scenario.editions().values()) <= {scenario.edition - 1, scenario.edition}
    return True


@contextmanager
def reader(scenario):
    """Reads all the while. What it sees must be whole, and never older than what it saw before."""
    stop = Event()

    def read():
        seen = scenario.editions()
        while not stop.wait(0.005):
            before, seen = seen, scenario.editions()
            assert all(seen[output] >= before[output] for output in seen)

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            yield
        finally:
            stop.set()
        reading.result()


def test_every_kind_has_a_scenario():
    assert SCENARIOS.keys() == dialects().models.keys()


@pytest.mark.parametrize("kind", ALL)
def test_a_killed_run(scenario, chance):
    total, left = run(scenario).succeed().moments, -(-KILLS // len(ALL))
    with reader(scenario):
        while left:
            scenario.advance()
            for _ in range(chance.choice([1, 1, 2])):  # The run that should repair the damage may die too.
                victim = run(scenario, hold=chance.randrange(total))
                if victim.is_held():
                    if chance.random() < 0.6:  # Let it get into the write, or the work after it.
                        victim.release()
                        time.sleep(10 ** chance.uniform(-4, -1.5))
                    victim.kill()
                assert victim.wait() in (0, -signal.SIGKILL), victim.output
                left -= bool(left and victim.wait())
                assert set(scenario.editions().values()) <= {scenario.edition - 1, scenario.edition}
            recover(scenario)


@pytest.mark.skipif(not can_mount(), reason="needs to mount a small file system, in a user namespace of Linux")
@pytest.mark.parametrize("kind", some_kinds(2))
def test_a_full_disk(scenario, chance):
    failures = 0
    for moment in moments(scenario, chance, max(DEPTH, 2)):
        failures += check_ending(scenario, run(scenario, full_at=moment), "No space left on device")
        recover(scenario)
    assert failures


@pytest.mark.parametrize("kind", [kind for kind, scenario in SCENARIOS.items() if scenario.calls_a_service])
def test_a_service_goes_away(scenario, relays, chance):
    run(scenario).succeed()
    scenario.advance()
    assert _outage(scenario, relays, 0)
    for moment in moments(scenario, chance, DEPTH):
        _outage(scenario, relays, moment)


@pytest.mark.parametrize("kind", some_kinds(0))
def test_storage_goes_away(kind, project, http, oxigraph, relays, s3, chance):
    with Relay(s3.connection["extra"]["endpoint_url"]) as relay:
        extra = s3.connection["extra"] | {"endpoint_url": relay.url}
        project.store_on(Bucket(s3.uri, s3.connection | {"password": SECRET, "extra": extra}))
        scenario = ALL[kind](project, http, oxigraph, relays)
        for moment in moments(scenario, chance, 1):
            _outage(scenario, [relay], moment)


def _outage(scenario, relays, moment):
    stranded = run(scenario, hold=moment)
    if stranded.is_held():
        for relay in relays:
            relay.is_cut = True
        stranded.release()
    stranded.wait()
    for relay in relays:
        relay.is_cut = False
    has_failed = check_ending(scenario, stranded, r"127\.0\.0\.1|s3://|broke off")
    recover(scenario)
    return has_failed


def test_two_runs_at_once(scenario, chance):
    for moment in moments(scenario, chance, DEPTH):
        slow = run(scenario, hold=moment)
        is_held = slow.is_held()
        scenario.advance()
        run(scenario).succeed()
        if is_held:
            slow.release()
        assert slow.wait() == 0 or re.search("Another run|changed while it was read", slow.output), slow.output
        assert set(scenario.editions().values()) == {scenario.edition}, f"the older run won from moment {moment}"
        recover(scenario)


@pytest.mark.parametrize("kind", some_kinds(1))
def test_a_step_is_cleared_and_run_again(scenario):
    project = scenario.project
    project.settings = replace(project.settings, shard_bytes=1)
    steps = project.compile().plan.steps

    def again(some, results):
        for step in some:
            context = replace(project.context(), results=_before(steps, step, results))
            if not step.fan_out:
                results[step.name] = run_step(step, context)
                continue
            for shard in results[steps[steps.index(step) - 1].name]["shards"]:
                run_step(step, replace(context, shard=shard))

    for start in range(len(steps)):
        for cleared in (steps[start : start + 1], steps[start:]):
            scenario.advance()
            again(steps, results := {})
            for is_overtaken in (False, True):
                if is_overtaken:
                    scenario.advance()
                    project.run()
                with suppress(QuadflowError):
                    again(cleared, dict(results))
                assert scenario.shows(scenario.edition), f"after {cleared[0].name} ran again"
                assert not last_failure(project, NAME), "a publication that succeeded is shown as failed"
    again(steps, results)
    assert scenario.shows(scenario.edition)


def _before(steps, step, results):
    return {earlier.name: results[earlier.name] for earlier in steps[: steps.index(step)] if not earlier.fan_out}
