"""No file takes much memory or time, or ends the marking of the others."""

import os
import threading

import numpy as np
import pandas as pd
import psutil
import pytest

import nblab as nl
from nblab.teaching.exercises import grading

MOONS = nl.samples.moons()


def save(folder, name, data=MOONS, output=nl.Softmax):
    exp = nl.Experiment(nl.Net(nl.Input(), output()), data)
    exp.name = name
    exp.train(1)
    nl.save(exp, folder / name)
    return exp


def test_a_file_that_takes_too_much_costs_no_other_its_mark(tmp_path, monkeypatch):
    def obey(exp):
        print("What is printed is no reply.")
        if exp.name == "crash":
            os._exit(1)
        if exp.name == "memory":
            np.ones(50_000_000).cumsum()
        while exp.name == "time":
            pass
        return True

    for name in ("a", "crash", "d", "memory", "n", "time", "z"):
        save(tmp_path, name)
    monkeypatch.setattr(grading, "MOST_MEMORY", 100_000_000)
    exercise, children = nl.Exercise("", conditions={"obeys": obey}), psutil.Process().children()
    marks = exercise.grade(tmp_path, time_limit=2).set_index("file")
    assert marks["mark"].dropna().to_dict() == dict.fromkeys("adnz", 1)
    assert marks.loc[["crash", "memory", "time"], ["verdict", "notes"]].to_numpy().tolist() == [
        ["unreadable", "It ended the process that opened it."],
        ["too large", "It takes over 100 MB of memory. Grade it alone."],
        ["too large", "It takes over 2 seconds. Grade it alone."],
    ]
    assert exercise.grade(tmp_path / "memory")["mark"].tolist() == [1]
    assert psutil.Process().children() == children


@pytest.mark.full
def test_rows_that_are_large_once_prepared_are_not_prepared_to_mark_them(tmp_path, monkeypatch):
    def series(rows):
        return nl.Data(pd.DataFrame({"v": np.sin(np.arange(rows) / 9)}), target="v")

    exp = save(tmp_path, "a", series(40_000) | nl.Windows(400), nl.Linear)
    monkeypatch.setattr(grading, "MOST_MEMORY", 60_000_000)
    scored = series(600) | nl.Windows(400)
    exercise = nl.Exercise("", scored, error=1, epochs=1, conditions={"is": lambda _: True})
    (row,) = exercise.grade(tmp_path).to_dict("records")
    assert (row["verdict"], row["epochs"]) == ("passed", 1)
    assert row["rmse"] == exercise.check(exp).findings[0].value

    needs_rows = nl.Exercise("", conditions={"has rows": lambda exp: len(exp.data) == 40_000})
    assert needs_rows.grade(tmp_path)["verdict"].tolist() == ["too large"]
    assert needs_rows.grade(tmp_path / "a")["verdict"].tolist() == ["passed"]


def test_a_condition_that_cannot_be_sent_to_another_process_is_still_asked(tmp_path):
    lock = threading.Lock()
    save(tmp_path, "a"), save(tmp_path, "b"), (tmp_path / "c").write_text("PK")
    exercise = nl.Exercise("", conditions={"is a": lambda exp: bool(lock) and exp.name == "a"})
    assert exercise.grade(tmp_path)["verdict"].tolist() == ["passed", "failed", "unreadable"]


def test_no_module_among_the_students_files_is_imported(tmp_path, monkeypatch):
    save(tmp_path, "a")
    (tmp_path / "numpy.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    assert nl.Exercise("", epochs=1).grade(".")["verdict"].tolist() == ["passed", "unreadable"]
    assert not (tmp_path / "ran").exists()


def test_refusals():
    with pytest.raises(ValueError, match="time_limit"):
        nl.Exercise("", epochs=1).grade(".", time_limit=0)
    with pytest.raises(ValueError, match="Give epochs= too"):
        nl.Exercise("", MOONS, epoch_size=100)
