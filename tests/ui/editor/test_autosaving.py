"""A Lab's autosave never destroys other work."""

# ruff: noqa: PT031 (a save happens on a timer, at some point in the block)
import time
from pathlib import Path

import pytest

import nblab as nl
from nblab.sharing import autosave
from nblab.ui.editor import shared_draft
from tests.ui.panels import eventually, moons

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _saved_at_once(monkeypatch):
    monkeypatch.setattr(shared_draft, "_SAVE_S", 0.02)


def write(epochs):
    (exp := moons()).train(epochs)
    nl.save(exp, "w.nblab")


def epochs():
    return {path.name: getattr(nl.load(path), "epoch", None) for path in Path().glob("*.nblab")}


@pytest.mark.parametrize("existed", [True, False])
def test_a_newer_file_stays_and_the_lab_saves_beside_it(labs, existed):
    if existed:
        write(2)
    lab = labs("w.nblab", hide=[] if existed else ["Editor"])
    write(100)
    newer = Path("w.nblab").read_bytes()
    with pytest.warns(UserWarning, match="saved to w.conflict-1.nblab"):
        lab.bench.net.add(nl.Sigmoid(3))
        eventually(Path("w.conflict-1.nblab").exists)
        with lab.bench.lock:
            lab.refresh()
    if existed:
        assert lab.editor.widget.kept == "Autosaves to w.conflict-1.nblab"
        lab.editor.do("undo")
        lab.experiment.train(3)
    else:
        assert "w.nblab was changed from elsewhere" in lab.message.value
    lab.close()
    assert Path("w.nblab").read_bytes() == newer
    assert epochs() == {"w.nblab": 100, "w.conflict-1.nblab": 5 if existed else None}


def test_a_lab_that_is_only_looked_at_writes_nothing(labs):
    write(2)
    before = Path("w.nblab").stat()
    lab = labs("w.nblab", views=None)
    lab.refresh()
    time.sleep(0.2)
    assert Path("w.nblab").stat().st_mtime_ns == before.st_mtime_ns
    write(100)
    lab.close()
    assert epochs() == {"w.nblab": 100}


def test_a_second_lab_shares_the_first_ones_work_until_the_file_is_newer(labs):
    write(2)
    first = labs("w.nblab")
    assert labs("w.nblab").experiment is first.experiment
    write(100)
    (second := labs("w.nblab")).experiment.train(1)
    second.close()
    assert (first.experiment.epoch, epochs()) == (2, {"w.nblab": 101})


def test_new_and_save_leave_a_newer_file_alone_unless_told(labs):
    write(2)
    lab = labs("w.nblab")
    lab.experiment.train(1)
    eventually(lambda: epochs() == {"w.nblab": 3})
    write(100)
    assert "Replace" in lab.editor.do("save", path="w")["confirm"]
    lab.editor.do("new")
    lab.editor.do("undo")
    assert epochs() == {"w.nblab": 100}
    lab.editor.do("save", path="w", replace=True)
    lab.experiment.train(1)
    lab.close()
    assert epochs() == {"w.nblab": 4}


def test_the_labs_own_experiment_may_write_the_file_too(labs):
    write(2)
    exp = (lab := labs("w.nblab")).experiment
    exp.use(nl.Checkpoint("w.nblab", every=1))
    exp.train(100)
    nl.save(exp, "w.nblab")
    exp.learning_rate = 0.5
    lab.close()
    assert (epochs(), nl.load("w.nblab").learning_rate) == ({"w.nblab": 102}, 0.5)


def test_looking_back_loses_no_epochs_and_training_from_there_keeps_them(labs):
    write(50)
    exp = (lab := labs("w.nblab")).experiment
    for epoch in (30, 10):
        exp.rewind(epoch)
        eventually(lambda epoch=epoch: epochs() == {"w.nblab": epoch})
        assert nl.load("w.nblab").furthest == 50
    exp.train(1)
    lab.close()
    assert (epochs(), nl.load("w.nblab").branches[0].epoch) == ({"w.nblab": 11}, 50)


def test_a_branch_that_is_dropped_is_kept_in_a_backup(labs):
    write(5)
    exp = (lab := labs("w.nblab")).experiment
    exp.branch(name="tried").train(4)
    exp.train(1)
    eventually(lambda: [each.epoch for each in nl.load("w.nblab").branches] == [9])
    with pytest.warns(UserWarning, match="kept as w.backup-1.nblab"):
        exp.branch(name="tried")
        lab.close()
    assert nl.load("w.backup-1.nblab").branches[0].epoch == 9


def test_a_save_that_failed_is_tried_again_on_closing_and_else_told(labs):
    def full(_):
        raise OSError(28, "No space left on device")

    write(2)
    lab = labs("w.nblab", hide=["Editor"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", full)
        lab.experiment.train(1)
        eventually(lambda: "is full" in lab.message.value)
    lab.close()
    assert epochs() == {"w.nblab": 3}
    lab = labs("w.nblab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", full)
        lab.experiment.train(1)
        with pytest.warns(UserWarning, match="could not be saved.* is full"):
            lab.close()
    assert epochs() == {"w.nblab": 3}


def test_a_save_that_its_own_checkpoint_overtakes_is_dropped(labs, monkeypatch):
    write(2)
    exp = (lab := labs("w.nblab")).experiment
    encode = autosave.encode

    def overtaken(*given):
        monkeypatch.setattr(autosave, "encode", encode)
        exp.train(3)
        nl.save(exp, "w.nblab")
        return encode(*given)

    monkeypatch.setattr(autosave, "encode", overtaken)
    with lab.bench.lock:
        assert autosave.save(lab.bench, exp, "w.nblab", True, branches=True) == ""
        assert epochs() == {"w.nblab": 5}
