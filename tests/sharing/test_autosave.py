"""A checkpoint never destroys other work."""

import gc
import subprocess
import sys
import threading
import warnings
import weakref
from pathlib import Path

import pytest

import nblab as nl
from nblab import cli
from tests.conftest import ROOT
from tests.training.making import assert_same_run, regression

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(epochs, path="run.nblab", every=10, **options):
    exp = regression(**options)
    exp.use(nl.Checkpoint(path, every=every))
    exp.train(epochs)
    return exp


def epochs():
    """Of every file in the folder."""
    return {path.name: nl.load(path).epoch for path in Path().iterdir()}


def told(text):
    return pytest.warns(UserWarning, match=text)


def test_running_a_cell_again_keeps_the_earlier_run_under_a_name_that_is_told():
    long = cell(1000, every=500)
    with told("run.nblab held other work, which is kept as run.backup-1.nblab"):
        short = cell(10)
    cell(10)
    assert epochs() == {"run.nblab": 10, "run.backup-1.nblab": 1000}
    assert_same_run(nl.load("run.nblab"), short)
    assert_same_run(kept := nl.load("run.backup-1.nblab"), long)
    kept.train(10)
    assert epochs() == {"run.nblab": 10, "run.backup-1.nblab": 1000}


def test_the_same_run_is_kept_once_however_often_its_cell_is_run():
    cell(30)
    for _ in range(4):
        with told("kept as run.backup-1.nblab"):
            cell(30)
    with told("kept as run.backup-1.nblab"):
        cell(40)
    with told("kept as run.backup-2.nblab"):
        cell(30)
    assert epochs() == {"run.nblab": 30, "run.backup-1.nblab": 30, "run.backup-2.nblab": 40}


@pytest.mark.parametrize("content", [b"my notes", b"PK\3\4 cut short"])
def test_a_file_that_is_no_run_is_kept(content):
    Path("my [1].txt").write_bytes(content)
    Path("my [1].backup-1.txt").write_bytes(b"taken")
    with told(r"kept as my \[1\].backup-2.txt"):
        cell(3, "my [1].txt")
    assert Path("my [1].backup-1.txt").read_bytes() == b"taken"
    assert Path("my [1].backup-2.txt").read_bytes() == content
    assert nl.load("my [1].txt").epoch == 3


def test_a_backup_is_made_where_the_disk_has_no_hard_links(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    cell(20)
    with told("backup-1"):
        cell(5)
    assert epochs() == {"run.nblab": 5, "run.backup-1.nblab": 20}


def test_a_run_goes_on_writing_its_own_file_with_no_copy_and_no_warning():
    Path("run.nblab").touch()
    exp = cell(10)
    exp.learning_rate = 0.001
    exp.randomize()
    exp.use(nl.Checkpoint(Path.cwd() / "run.nblab", every=3))
    exp.train(5)
    nl.save(exp, "run.nblab", data=False)
    exp.train(5)
    exp.rewind(2)
    exp.rewind(exp.furthest)
    exp.train(5)
    nl.load("run.nblab").train(5)
    nl.save(nl.load("run.nblab").branch(), "run.nblab")
    (plain := nl.load("run.nblab")).use(nl.Checkpoint("run.nblab"))
    plain.train(5)
    assert epochs() == {"run.nblab": 35}


def test_loading_a_finished_run_and_training_no_further_leaves_it_with_its_writer():
    exp = cell(30)
    resumed = nl.load("run.nblab")
    resumed.train(resumed.epochs_left)
    exp.train(5)
    assert epochs() == {"run.nblab": 35}


def test_an_explicit_save_replaces_the_file_and_is_not_written_over():
    exp, other = cell(20), regression(seed=5)
    other.train(3)
    nl.save(other, "run.nblab")
    exp.train(0)
    assert epochs() == {"run.nblab": 3}
    with told("run.nblab was changed from elsewhere.* saved to run.conflict-1.nblab"):
        exp.train(5)
    nl.load("run.conflict-1.nblab").train(5)
    assert epochs() == {"run.nblab": 3, "run.conflict-1.nblab": 30}


def test_two_experiments_that_take_turns_get_a_file_each():
    a = cell(20)
    with told("backup-1"):
        b = cell(1, seed=1)
    with told("conflict-1"):
        a.train(1)
    for _ in range(5):
        b.train(1)
        a.train(1)
    assert epochs() == {"run.nblab": 6, "run.backup-1.nblab": 20, "run.conflict-1.nblab": 26}
    a.use(nl.Checkpoint("run.nblab"))
    with told("backup-2"):
        a.train(1)
    assert (epochs()["run.nblab"], epochs()["run.backup-2.nblab"]) == (27, 6)


def test_two_copies_of_one_checkpoint_do_not_write_over_each_other():
    cell(10)
    a, b = nl.load("run.nblab"), nl.load("run.nblab")
    a.train(50)
    with told("conflict-1"):
        b.train(1)
    assert epochs() == {"run.nblab": 60, "run.conflict-1.nblab": 11}


@pytest.mark.parametrize(("more", "change"), [(1, False), (1, True), (40, True)])
def test_epochs_that_a_rewind_gives_up_are_kept(more, change):
    exp = cell(30, every=1000)
    exp.rewind(5)
    if change:
        exp.learning_rate = 0.001
    with told("held later training, which is kept as run.backup-1.nblab"):
        exp.train(more)
    exp.train(1)
    assert epochs() == {"run.nblab": 6 + more, "run.backup-1.nblab": 30}


def test_a_rewind_that_only_drops_a_change_keeps_the_run_with_it():
    exp = cell(10, every=1000)
    exp.learning_rate = 0.001
    exp.train(10)
    exp.rewind(5)
    with told("backup-1"):
        exp.train(40)
    assert nl.load("run.backup-1.nblab").learning_rate == 0.001


def test_a_checkpoint_that_moves_to_another_experiment_keeps_the_first_run():
    first, second = cell(20), regression(seed=1)
    first.remove(checkpoint := first.plugins[0])
    second.use(checkpoint)
    with told("backup-1"):
        second.train(30)
    assert epochs() == {"run.nblab": 30, "run.backup-1.nblab": 20}


def test_a_file_that_is_written_in_the_middle_of_a_checkpoint_stays(monkeypatch):
    exp, other = cell(10), regression(seed=5)

    def meanwhile(_):
        monkeypatch.undo()
        nl.save(other, file)

    file, monkeypatch = Path("run.nblab").resolve(), pytest.MonkeyPatch()
    monkeypatch.setattr("os.fsync", meanwhile)
    with told("conflict-1"):
        exp.train(1)
    assert epochs() == {"run.nblab": 0, "run.conflict-1.nblab": 11}


def last_epochs():
    runs = sorted(map(nl.load, Path().iterdir()), key=lambda exp: exp.epoch)
    return {exp.seed: exp.epoch for exp in runs}


def test_threads_that_share_a_path_all_keep_their_runs():
    threads = [
        threading.Thread(target=cell, args=[40], kwargs={"every": 1, "seed": n}) for n in range(3)
    ]
    with warnings.catch_warnings(action="ignore"):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert last_epochs() == {0: 40, 1: 40, 2: 40}
    assert len(epochs()) <= 5


def test_processes_that_share_a_path_both_keep_their_runs(tmp_path):
    script = f"""
import sys, nblab as nl
from tests.training.making import regression
exp = regression(seed=int(sys.argv[1]))
exp.use(nl.Checkpoint({str(tmp_path / "run.nblab")!r}, every=1))
print(flush=True), sys.stdin.read()
exp.train(100)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
    with (
        subprocess.Popen([sys.executable, "-c", script, "0"], **pipes) as a,
        subprocess.Popen([sys.executable, "-c", script, "1"], **pipes) as b,
    ):
        a.stdout.readline(), b.stdout.readline()
        a.stdin.close(), b.stdin.close()
    assert last_epochs() == {0: 100, 1: 100}
    assert len(epochs()) <= 3


def test_the_notes_on_files_keep_no_experiment_alive():
    gone = weakref.ref(cell(3))
    gc.collect()
    assert gone() is None


def test_the_command_follows_the_same_rule(capsys):
    def nblab(line):
        with pytest.raises(SystemExit), warnings.catch_warnings(action="always"):
            cli.main(line.split())
        return capsys.readouterr().err

    nl.write(nl.samples.iris().frame, table := "../iris.csv")
    train = f"train {table} --target species --patience 0 --save run.nblab"
    assert not nblab(f"{train} --epochs 50 --checkpoint 10")
    assert "kept as run.backup-1.nblab" in nblab(f"{train} --epochs 3 --checkpoint 10")
    assert not nblab("train run.nblab --epochs 4 --save run.nblab --checkpoint 2")
    assert epochs() == {"run.nblab": 7, "run.backup-1.nblab": 50}
    assert not nblab(f"{train} --epochs 2")
    assert epochs() == {"run.nblab": 2, "run.backup-1.nblab": 50}
