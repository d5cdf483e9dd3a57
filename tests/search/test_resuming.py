import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import nblab as nl
from nblab.training.reuse import ReusableExperiment
from tests.conftest import ROOT
from tests.search.comparing import assert_same_population, until
from tests.training.making import FOREVER, regression

VARY = {"learning_rate": [0.01, 0.1, 0.3], "hidden": [2, 5]}


@pytest.fixture
def steps(monkeypatch):
    """The steps that each turn has really trained."""
    taken, work = [], ReusableExperiment.work

    def counted(reusable, *given, **named):
        before = reusable.experiment.steps
        try:
            return work(reusable, *given, **named)
        finally:
            taken.append(reusable.experiment.steps - before)

    monkeypatch.setattr(ReusableExperiment, "work", counted)
    return taken


def test_a_stopped_search_goes_on_in_a_new_population_without_repeating_a_step(tmp_path, steps):
    first = nl.Population(regression(), seeds=4, folder=tmp_path)
    first.start(FOREVER)
    until(first, lambda: first.epoch > 0)
    first.stop()
    goal = first.results["epoch"].max() + 2
    resumed = nl.Population(regression(), seeds=4, folder=tmp_path)
    resumed.train(goal)
    assert sum(steps) == 4 * goal * regression().steps_per_epoch
    whole = nl.Population(regression(), seeds=4)
    whole.train(goal)
    assert_same_population(resumed, whole)
    assert len(list(tmp_path.glob("*.run"))) == 4


def test_a_program_that_selects_resumes_by_being_run_again(tmp_path, steps):
    def program(folder, rounds):
        exp = regression(optimizer=nl.SGD())
        exp.use(nl.EarlyStopping(4))
        population = nl.Population(exp, VARY | {"momentum": [0.0, 0.99]}, folds=2, folder=folder)
        population.evolve(3 * rounds, every=3)
        return population

    whole, needed = program(None, 4), sum(steps)
    program(tmp_path, 2)
    assert_same_population(program(tmp_path, 4), whole)
    assert_same_population(program(tmp_path, 4), whole)
    assert sum(steps) == 2 * needed


def test_files_hold_no_code_and_no_rows(tmp_path, own_parts, steps):
    def program():
        class Counting(nl.Monitor):
            seen = 0

            def on_epoch(self, exp):
                self.seen += 1

        exp = regression(5000, batch_size=100)
        exp.use(Counting())
        exp.macro(lambda exp: exp.add_noise(0.01))
        return nl.Population(exp, seeds=1, folder=tmp_path)

    program().train(2)
    (file,) = tmp_path.glob("*.run")
    assert file.stat().st_size < 20_000
    with zipfile.ZipFile(file) as archive:
        assert b"add_noise" not in archive.read("nblab.json")
        for name in archive.namelist()[1:]:
            np.load(archive.open(name), allow_pickle=False)
    resumed = program()
    resumed.train(3)
    assert (resumed[0].plugins[0].seen, sum(steps)) == (3, 3 * 40)


@pytest.mark.parametrize(
    ("exp", "arguments", "aspect"),
    [
        (lambda: regression(rows=91), {}, "data"),
        (regression, {"folds": 2}, "data"),
        (lambda: regression(hidden=8), {}, "nets"),
        (lambda: regression(optimizer=nl.Adam(0.02)), {}, "settings"),
        (lambda: regression(seed=1), {}, "seed"),
    ],
)
def test_the_folder_of_another_search_is_refused_and_left_as_it_is(
    tmp_path, exp, arguments, aspect
):
    nl.Population(regression(), seeds=1, folder=tmp_path).train(1)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(
        ValueError, match=f"belongs to another search, which differs in its {aspect}\\."
    ):
        nl.Population(exp(), seeds=1, folder=tmp_path, **arguments)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_macro_with_other_numbers_makes_another_search(tmp_path):
    def search(amplitude):
        exp = regression()
        exp.macro(lambda exp: exp.add_noise(amplitude))
        return nl.Population(exp, seeds=1, folder=tmp_path)

    search(0.1), search(0.1)
    with pytest.raises(ValueError, match="differs in its plugins"):
        search(0.2)


def test_a_folder_of_other_files_is_refused_and_a_damaged_run_is_trained_again(tmp_path):
    first = nl.Population(regression(), seeds=2, folder=tmp_path / "search")
    first.train(3)
    with pytest.raises(ValueError, match="holds other files"):
        nl.Population(regression(), folder=tmp_path)
    file = next(tmp_path.glob("search/*.run"))
    file.write_bytes(file.read_bytes()[:500])
    again = nl.Population(regression(), seeds=2, folder=tmp_path / "search")
    with pytest.warns(UserWarning, match="damaged.*trained again"):
        again.train(3)
    assert_same_population(again, first)


@pytest.mark.full
def test_a_killed_process_loses_only_what_it_had_not_saved(tmp_path, steps):
    script = f"""
import os, pathlib, signal, nblab as nl
from nblab.sharing.format import archive
from tests.training.making import regression
folder, write = pathlib.Path({str(tmp_path)!r}), archive.write
def dying(*given):
    write(*given)
    if len(list(folder.glob("*-done.run"))) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
archive.write = dying
nl.Population(regression(), seeds=40, folder=folder, workers=1).train(3000)"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=False, timeout=300)
    assert killed.returncode == -signal.SIGKILL
    resumed, whole = (nl.Population(regression(), seeds=40, folder=f) for f in (tmp_path, None))
    resumed.train(3000)
    assert 0 < sum(steps) <= 37 * 3000 * regression().steps_per_epoch
    whole.train(3000)
    assert_same_population(resumed, whole)
