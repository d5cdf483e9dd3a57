import copy
import json
import pickle
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.sharing import library
from nblab.sharing.format import checksums, saved_rows
from tests.conftest import ROOT
from tests.sharing.cases import KINDS, eventful, using
from tests.training.making import assert_same_run, classification, python, regression, table

VERSION_1 = Path(__file__).with_name("version-1.nblab")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def again(thing, **options):
    nl.save(thing, "thing.nblab")
    return nl.load("thing.nblab", **options)


def everything_in(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_every_part_goes_on_in_a_new_process_as_if_it_had_never_stopped(tmp_path):
    for name in KINDS:
        exp = using(name)
        exp.train(2)
        exp.step(3)
        nl.save(exp, f"{name}.nblab")
    python(f"""
        import pathlib, nblab as nl
        for file in pathlib.Path({str(tmp_path)!r}).glob("*.nblab"):
            exp = nl.load(file, trust=file.stem == "Macro")
            exp.train(4)
            nl.save(exp, file)
    """)
    for name in KINDS:
        whole, loaded = using(name), nl.load(f"{name}.nblab", trust=True)
        whole.train(2)
        whole.step(3)
        whole.train(4)
        try:
            assert_same_run(loaded, whole)
            assert repr(loaded.plugins) == repr(whole.plugins)
        except AssertionError as difference:
            raise AssertionError(name) from difference


@pytest.mark.parametrize(
    "twin_of", [again, copy.deepcopy, lambda exp: pickle.loads(pickle.dumps(exp))]
)
def test_a_twin_has_everything_and_shares_nothing(twin_of):
    exp, untouched = eventful(), eventful()
    exp.name = "first try"
    twin = twin_of(exp)
    assert (twin.name, twin.net.drawing) == ("first try", {"places": {"tanh": [10, 20.5]}})
    assert list(twin.journal) == list(exp.journal)
    assert twin.plugins[1].best_epoch == exp.plugins[1].best_epoch
    pd.testing.assert_frame_equal(twin.data.frame, exp.data.frame)
    twin.train(4)
    assert_same_run(exp, untouched)
    exp.train(4)
    assert_same_run(exp, twin)


def test_the_file_of_version_1_still_opens_and_goes_on():
    """That file is kept for good. Its numbers came from one machine, so they are only close."""
    old, new = nl.load(VERSION_1), eventful()
    assert (old.epoch, old.row, len(old.journal)) == (5, 24, 6)
    assert "exp.net['tanh'].size = 6" in nl.to_code(old)
    for exp in (old, new):
        exp.train(3)
    pd.testing.assert_frame_equal(old.history, new.history, rtol=1e-3)
    old.rewind(2)
    assert old.net.sizes()["tanh"] == 5


def test_the_format_is_read_with_no_nblab():
    nl.save(exp := eventful(), "a.nblab")
    files = np.load("a.nblab")
    named = json.loads(files["nblab.json"])["content"]["state"]["numbers"]["weights"]
    assert list(named) == list(exp.weights)
    for name, array in named.items():
        np.testing.assert_array_equal(files[array["file"]], exp.weights[name])


def test_saving_in_the_background_changes_no_result():
    exp, plain = regression(rows=3000), regression(rows=3000)
    exp.start(150)
    nl.save(exp, "a.nblab")
    exp.wait()
    plain.train(150)
    assert_same_run(exp, plain)
    (loaded := nl.load("a.nblab")).train(loaded.epochs_left)
    assert_same_run(loaded, plain)


def test_a_half_built_net_keeps_the_weights_that_it_will_need():
    exp = classification()
    exp.train(2)
    exp.net.disconnect("tanh", "softmax")
    exp.net["tanh"].name = "hidden"
    loaded = again(exp)
    for each in (exp, loaded):
        each.net.connect("hidden", "softmax")
        each.train(2)
    assert_same_run(loaded, exp)


def test_a_net_alone_keeps_its_names_marks_and_drawing():
    net = nl.Net(nl.Input(), nl.Tanh(2), nl.Tanh(3))
    net.remove("tanh")
    net.add(nl.Nested(nl.Net(nl.Input(), nl.Sine(2)), name="it's"))
    net.output, net.drawing = "tanh2", {"$": {1: (2, float("inf"))}}
    loaded = again(net)
    assert (repr(loaded), loaded.drawing, loaded.output.name) == (repr(net), net.drawing, "tanh2")


def test_columns_of_every_type_come_back_as_they_were():
    frame = pd.DataFrame(
        {
            "f": np.float32([1.5, np.nan, 3]),
            7: [2**60, 1, 2],
            "text": ["é", None, "=1"],
            "mixed": [1.5, "a", None],
            "nullable": pd.array([1, None, 3], "Int16"),
            "truth": pd.array([True, None, False]),
            "cut": pd.cut([1, 5, 9], 2),
            "zoned": pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo"),
            "day": [day.date() for day in pd.date_range("2024", periods=3)],
            "month": pd.period_range("2024", periods=3, freq="M"),
        },
    ).set_axis(pd.MultiIndex.from_arrays([[*"aab"], [3, 2, 1]], names=["k", None]))
    net = nl.Net()
    net.drawing["frame"] = frame
    pd.testing.assert_frame_equal(again(net).drawing["frame"], frame)


@pytest.mark.parametrize("form", ["named arrays", "sequences", "switch", "chosen", "digits"])
def test_data_of_any_form_goes_on_and_is_written_as_code(form):
    x, y, _ = table(60)
    data = {
        "named arrays": lambda: nl.Data({"a": x[:, :2], "b": x[:, 2:]}, y),
        "sequences": lambda: nl.Data(x, y, sequences=np.arange(60) // 10),
        "switch": lambda: nl.Switch(a=nl.Data(x, y), b=nl.Data(x[:55], y[:55])),
        "chosen": lambda: nl.Data(x, y).choose(inputs=["x0", "x2"]),
        "digits": nl.samples.digits,
    }[form]()
    hidden = nl.GRU(3) if form == "sequences" else nl.Tanh(3)
    exp = nl.Experiment(nl.Net(nl.Input(), hidden, nl.Linear()), data, batch_size=7)
    exp.step(9)
    loaded = again(exp)
    for each in (exp, loaded):
        each.reload()
        if form == "switch":
            each.data.select("b")
        each.train(2)
    assert_same_run(loaded, exp)
    exp.rewind(1)
    loaded.rewind(1)
    assert_same_run(loaded, exp)


def test_without_its_rows_it_predicts_and_with_them_it_goes_on():
    exp = eventful()
    nl.save(exp, "a.nblab", data=False)
    assert np.float64(exp.data.frame["size"][1]).tobytes() not in everything_in("a.nblab")
    bare, frame = nl.load("a.nblab"), exp.data.frame
    pd.testing.assert_frame_equal(bare.predict(frame, True), exp.predict(frame, True))
    assert bare.evaluate(frame) == exp.evaluate(frame)
    for refused in (bare.train, bare.evaluate, bare.reload, lambda: bare.rewind(1)):
        with pytest.raises(ValueError, match="saved without its rows"):
            refused()
    with pytest.raises(ValueError, match="does not have the rows"):
        nl.load("a.nblab", data=nl.Data(frame[1:]))
    nl.save(bare, "b.nblab")
    filled = nl.load("b.nblab", data=nl.Data(frame))
    for each in (exp, filled):
        each.train(2)
    assert_same_run(filled, exp)


def test_a_stream_is_left_out_and_goes_on_when_it_is_brought():
    x, y, _ = table(400)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Linear()), nl.Stream(x, y))
    exp.step(14)
    loaded = again(exp, data=nl.Stream(x, y))
    for each in (exp, loaded):
        each.train(2)
    assert_same_run(loaded, exp)


def test_large_rows_are_left_out_unless_asked_for(monkeypatch):
    monkeypatch.setattr(saved_rows, "MOST_DATA_BYTES", 1000)
    with pytest.warns(UserWarning, match="left out"):
        assert "left out" in repr(again(regression()).data)
    nl.save(regression(), "a.nblab", data="always")
    assert len(nl.load("a.nblab").data) == 90


def test_rows_that_were_replaced_are_not_handed_on():
    exp, (x, y, _) = regression(), table(seed=1)
    secret = exp.data.held.x[5].tobytes()
    exp.train(2)
    exp.data = nl.Data(x, y)
    nl.save(exp, "a.nblab")
    nl.save(exp, "b.nblab", data="always")
    assert (secret in everything_in("a.nblab"), secret in everything_in("b.nblab")) == (False, True)


def test_a_source_travels_without_the_authors_folders_and_is_not_read(tmp_path, monkeypatch):
    for folder in ("alice-private", "project", "elsewhere"):
        Path(folder).mkdir()
    for file in ("alice-private/far.csv", "project/near.csv"):
        Path(file).write_text("a,b\n1,2\n3,5\n")
    monkeypatch.chdir("project")
    far, near = nl.read(tmp_path / "alice-private/far.csv", "b"), nl.read("near.csv", "b")
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), near, test=far)
    exp.use(nl.Checkpoint(tmp_path / "alice-private/run.nblab"))
    nl.save(exp, "a.nblab")
    assert b"alice" not in everything_in("a.nblab")
    assert tmp_path.name.encode() not in everything_in("a.nblab")
    Path("near.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    monkeypatch.chdir("../elsewhere")
    loaded = nl.load("../project/a.nblab")
    assert (len(loaded.data), len(loaded.data.reload())) == (2, 3)


def test_a_url_travels_without_its_password_and_token():
    from nblab.data.file_source import Source
    from nblab.data.reading.location import Location

    source = Source(Location("https://me:secret@example.invalid/a.csv?token=secret#secret"))
    data = nl.Data(pd.DataFrame({"a": [1, 2], "b": [2, 4]}), target="b", source=source)
    loaded = again(nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data))
    assert b"secret" not in everything_in("thing.nblab")
    assert loaded.data.source.location.given == "https://example.invalid/a.csv?token=REMOVED"


def test_a_checksum_notices_a_cell_a_name_and_the_order():
    frame = eventful().data.frame
    changed = frame.assign(colour=frame.colour.mask(frame.index == 3, "blue"))
    others = [frame, changed, frame.rename(columns={"day": "date"}), frame[::-1]]
    assert len({checksums.checksum(nl.Data(each)) for each in others}) == 4
    assert checksums.checksum(nl.Data(frame.astype({"colour": "category"}))) == checksums.checksum(
        nl.Data(frame)
    )


def test_a_failed_save_leaves_the_earlier_file():
    nl.save(exp := regression(), "a.nblab")
    before = Path("a.nblab").read_bytes()
    exp.net.drawing["odd"] = object()
    with pytest.raises(ValueError, match="object cannot be saved"):
        nl.save(exp, "a.nblab")
    assert [file.read_bytes() for file in Path().iterdir()] == [before]


def test_a_process_killed_in_a_save_leaves_a_whole_checkpoint_that_resumes(tmp_path):
    script = f"""
import os, signal, numpy as np, nblab as nl
from tests.training.making import regression
exp, write = regression(), np.lib.format.write_array
def dying(file, array, **named):
    write(file, array, **named)
    if exp.epoch == 9 and array.ndim == 1:
        os.kill(os.getpid(), signal.SIGKILL)
np.lib.format.write_array = dying
exp.use(nl.Checkpoint({str(tmp_path / "run.nblab")!r}, every=3))
exp.use(nl.Macro(lambda exp: exp.set(batch_size=exp.epoch)))
exp.train(14)"""
    (tmp_path / "run.py").write_text(script)
    run = [sys.executable, "-c", f"import runpy; runpy.run_path({str(tmp_path / 'run.py')!r})"]
    assert subprocess.run(run, cwd=ROOT, check=False, timeout=300).returncode == -signal.SIGKILL
    assert len(list(Path().glob(".*.part"))) == 1
    exp, whole = nl.load("run.nblab", trust=True), regression()
    assert (exp.epoch, exp.epochs_left) == (6, 8)
    exp.train(exp.epochs_left)
    whole.macro(lambda exp: exp.set(batch_size=exp.epoch))
    whole.train(14)
    assert_same_run(nl.load("run.nblab", trust=True), whole)


def test_only_the_run_itself_writes_its_checkpoint():
    exp = regression()
    exp.use(nl.Checkpoint("run.nblab", every=2))
    exp.train(5)
    Path("kept.nblab").write_bytes(before := Path("run.nblab").read_bytes())
    for other in (exp.branch(), exp.branch(3), copy.copy(exp), again(exp), nl.load("kept.nblab")):
        other.train(2)
    exp.rewind(3)
    assert Path("run.nblab").read_bytes() == Path("kept.nblab").read_bytes() == before
    with pytest.warns(UserWarning, match="run.backup-1.nblab"):
        exp.train(1)
    assert nl.load("run.nblab").epoch == 4


def test_the_library_keeps_a_trained_net_as_a_block(tmp_path, monkeypatch):
    monkeypatch.setenv("NBLAB_LIBRARY", str(tmp_path / "blocks"))
    assert library.names() == []
    (exp := regression()).train(3)
    library.save(exp, "my encoder")
    assert library.names() == ["my encoder"]
    outer = nl.Experiment(nl.Net(nl.Input(), library.load("my encoder")), exp.data)
    np.testing.assert_array_equal(outer.forward(np.eye(4)), exp.forward(np.eye(4)))
    for name in ("../up", "", "other"):
        with pytest.raises(ValueError, match="library"):
            library.load(name)
    library.remove("my encoder")
    assert library.names() == []
