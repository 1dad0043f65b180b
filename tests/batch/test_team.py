"""Processes as threads around one store, where a test decides who is slow, dead or different."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from torch.distributed import HashStore

from core import ParacapError, Pipeline
from core.datasets.prepare import prepare
from core.support import team as teams
from core.support.errors import SettingError
from core.support.flow import Job
from core.support.progress import silent
from core.support.team import Dismissed, Processes
from core.training.labelling import label
from tests.batch.fakes import ENCODER, write_photos
from tests.support import CPU

WAIT = 120


def together(*parts):
    """Runs each part as a rank, and gives what they return. Errors travel as the command's do."""
    store = HashStore()

    def run(rank):
        team = Processes(store, rank, len(parts))
        try:
            with suppress(Dismissed):
                return parts[rank](team)
        except ParacapError as error:
            if team.leads:
                raise
            team.fail(str(error), isinstance(error, SettingError))
        finally:
            if team.leads:
                team.end(0)
            team.close()

    with ThreadPoolExecutor(len(parts)) as pool:
        return list(pool.map(run, range(len(parts)), timeout=WAIT))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, seconds in {"_PAUSE": 0.005, "_BEAT": 0.01, "_FAREWELL": 0}.items():
        monkeypatch.setattr(teams, name, seconds)


def squares(finish=lambda number: number**2, identity=None, size=2):
    job = Job("Squaring", range(20), identity, size, int, list, finish)
    return lambda team: list(job.results(silent, team))


SQUARES = [number**2 for number in range(20)]


def test_a_slow_process_is_waited_for_while_the_others_do_the_rest(monkeypatch):
    monkeypatch.setattr(teams, "_SILENCE", 2)
    is_rest_done, quick, slow = threading.Event(), [], []

    def quickly(number):
        quick.append(number)
        if len(quick) == 16:
            is_rest_done.set()
        return number**2

    def slowly(number):
        assert is_rest_done.wait(WAIT)
        time.sleep(0 if slow else 3)  # longer than a process may be silent
        slow.append(number)
        return number**2

    assert together(squares(quickly), squares(slowly)) == [SQUARES, []]
    assert sorted(quick + slow) == list(range(20)) and len(slow) in (2, 4)


@pytest.mark.parametrize("has_begun", [False, True])
def test_the_leader_takes_over_from_a_process_that_died(monkeypatch, has_begun):
    def dying(team):
        if has_begun:
            squares(die)(team)

    def die(number):
        if number == 3:
            raise Dismissed
        return number**2

    monkeypatch.setattr(teams, "_SILENCE", 1)
    with pytest.warns(UserWarning, match="process 1 has been silent"):
        assert together(squares(), dying)[0] == SQUARES


def test_nobody_waits_for_ever_for_a_leader_that_died(monkeypatch):
    monkeypatch.setattr(teams, "_SILENCE", 0.1)
    team = Processes(HashStore(), 1, 2)
    with pytest.raises(ParacapError, match="the first process has been silent"):
        team.end(0)
    team.close()


def test_a_process_with_other_photos_stops_the_run():
    with pytest.raises(SettingError, match="process 1: its photos, model or options are not"):
        together(squares(identity="a"), squares(identity="b"))


def test_the_leaders_batches_count_and_long_results_travel_in_pieces(monkeypatch):
    monkeypatch.setattr(teams, "_PIECE", 7)
    assert together(squares(), squares(size=3), squares(size=7)) == [SQUARES, [], []]


def test_world_size_without_torchrun_is_a_wrong_call(paracap, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    done = paracap("caption", "a.png")
    assert done.code == 2 and "WORLD_SIZE is set, but not by torchrun" in done.err


def test_prepare_says_when_machines_do_not_share_its_folder(model):
    write_photos(Path("photos"), 20)

    def part(team):
        prepare(Path("photos"), Path(f"out-{team.rank}"), CPU, encoder=ENCODER, team=team)

    with pytest.raises(ParacapError, match=r"out-0: lacks .* must share this folder"):
        together(part, part)
    assert not list(Path().rglob("dataset.json"))


def test_labelling_is_divided_too(model):
    write_photos(Path("photos"), 20)

    def labelled(out, team=teams.ALONE):
        dataset = prepare(Path("photos"), Path(out), CPU, encoder=ENCODER, team=team)
        items = [replace(item, split="unlabelled") for item in dataset.items]
        return label(replace(dataset, items=items), Pipeline(model, "cpu"), team=team).items

    two, _ = together(*[lambda team: labelled("two", team)] * 2)
    assert two == labelled("one") and [item.labelled_by for item in two] == [str(model)] * 20
