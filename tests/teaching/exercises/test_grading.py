import io
import json
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import nblab as nl
from nblab import cli
from nblab.teaching.exercises import grading, net_size

HELD_OUT = nl.samples.moons(seed=1)
TARGET = HELD_OUT.targets[0]
VERDICTS = {
    "=1+1.nblab": "passed",
    "bare.nblab": "passed",
    "boastful.nblab": "failed",
    "coder.nblab": "needs its code",
    "cut.nblab": "unreadable",
    "essay\\x1b.txt": "unreadable",
    "flipped.nblab": "failed",
    "huge.nblab": "unreadable",
    "link.nblab": "unreadable",
    "net.nblab": "unreadable",
    "penguins.nblab": "failed",
    "pipe.nblab": "unreadable",
    "sam/wide.nblab": "failed",
    "world.nblab": "failed",
}


def trained(data, units=6, epochs=150):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(units), nl.Softmax()), data)
    exp.train(epochs)
    return exp


def note_it(exp):
    pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, moons = tmp_path_factory.mktemp("class"), nl.samples.moons()
    (folder / "sam").mkdir()
    nl.save(good := trained(moons), folder / "=1+1.nblab")
    nl.save(good, folder / "bare.nblab", data=False)
    nl.save(good.net, folder / "net.nblab")
    nl.save(trained(moons, units=7), folder / "sam" / "wide.nblab")
    nl.save(trained(nl.samples.penguins(), epochs=1), folder / "penguins.nblab")
    nl.save(trained(nl.CartPole(), epochs=0), folder / "world.nblab")
    a, b = moons.frame[TARGET].unique()
    flipped = moons.frame.assign(**{TARGET: moons.frame[TARGET].map({a: b, b: a})})
    nl.save(trained(nl.Data(flipped, target=TARGET)), folder / "flipped.nblab")

    # The record of a good run, around weights that have learned nothing.
    good.weights["tanh -> softmax"] = 0
    assert good.history["validation_accuracy"].iloc[-1] > 0.95
    nl.save(good, folder / "boastful.nblab")

    coder = trained(moons)
    coder.macro(note_it, every=10)
    nl.save(coder, folder / "coder.nblab")
    with zipfile.ZipFile(folder / "coder.nblab") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["nblab.json"])
    code = next(each for each in document["shared"] if each["$"] in ("definition", "import"))
    code.clear()
    source = f"open({str(folder / '.ran')!r}, 'w').close()\ndef note_it(exp):\n    pass\n"
    code.update({"$": "definition", "name": "note_it", "source": source, "names": {}})
    with zipfile.ZipFile(folder / "coder.nblab", "w") as archive:
        for name, content in (members | {"nblab.json": json.dumps(document)}).items():
            archive.writestr(name, content)

    (folder / "cut.nblab").write_bytes((folder / "bare.nblab").read_bytes()[:900])
    (folder / "essay\x1b.txt").write_text("On moons")
    (folder / ".DS_Store").write_text("")
    (folder / "link.nblab").symlink_to(folder / "bare.nblab")
    os.mkfifo(folder / "pipe.nblab")
    with (folder / "huge.nblab").open("wb") as file:
        file.truncate(grading.MOST_BYTES + 1)
    return folder


def test_every_file_gets_a_row_and_no_code_runs_without_trust(folder):
    exercise = nl.Exercise("", error="5%", hidden_units=6)
    marks = exercise.grade(folder, HELD_OUT).set_index("file")
    assert marks["verdict"].to_dict() == VERDICTS
    assert marks["mark"].dropna().to_dict() == {
        name: int(said == "passed") for name, said in VERDICTS.items() if said in "passed failed"
    }
    assert marks.loc["flipped.nblab", "accuracy"] < 0.05
    assert marks.loc["boastful.nblab", "accuracy"] == 0.5
    assert marks.loc["sam/wide.nblab", "notes"] == "Asked for at most 6 hidden units."
    assert "note_it" in marks.loc["coder.nblab", "notes"]
    assert "the limit is" in marks.loc["huge.nblab", "notes"]
    assert not (folder / ".ran").exists()

    assert exercise.grade(folder / "coder.nblab", HELD_OUT, trust=True)["mark"].tolist() == [1]
    (folder / ".ran").unlink()


def run(*words):
    with pytest.raises(SystemExit) as ending:
        cli.main(["grade", *map(str, words)])
    return ending.value.code


@pytest.fixture
def held_out(tmp_path):
    nl.write(HELD_OUT.frame, tmp_path / "held.csv")
    return "--test", tmp_path / "held.csv", "--target", TARGET


def test_the_command_writes_marks_in_which_names_stay_text(folder, held_out, tmp_path, capsys):
    terms = "--error", "5%", "--hidden-units", 6, "--block", "Tanh", "--block", "Softmax"
    for name in ("marks.csv", "marks.xlsx"):
        assert run(folder, *held_out, *terms, "--output", tmp_path / name) == 0
    said = capsys.readouterr().out
    assert "\x1b" not in said
    assert "passed: 2" in said
    text = pd.read_csv(tmp_path / "marks.csv")
    assert text["file"][0] == "'=1+1.nblab"
    assert text["verdict"].tolist() == list(VERDICTS.values())
    first = openpyxl.load_workbook(tmp_path / "marks.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in first[:3:2]] == [("=1+1.nblab", "s"), (1, "n")]


def test_the_command_takes_a_teachers_own_exercise(folder, tmp_path, capsys):
    (tmp_path / "week.py").write_text(
        "import nblab as nl\n"
        "exercise = nl.Exercise('', conditions={'is wide': lambda e: e.net['tanh'].size > 6})"
    )
    assert run(folder, "--exercise", tmp_path / "week.py") == 0
    passed = [line for line in capsys.readouterr().out.splitlines() if " passed  " in line]
    assert [line.split()[0] for line in passed] == ["sam/wide.nblab"]


def test_the_command_refuses_what_would_lose_work_or_mislead(folder, held_out, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    for words, refusal in [
        ((folder, *held_out, "--output", folder / "marks.csv"), "among the students' files"),
        ((folder, *held_out, "--output", held_out[1]), "would replace"),
        ((folder, "--accuracy", "0.9"), "--test"),
        ((folder, *held_out, "--exercise", "week.py"), "Leave the rest out"),
        ((tmp_path / "empty", *held_out), "has no files"),
        ((tmp_path / "absent", *held_out), "there is no"),
    ]:
        assert run(*words) == cli.REFUSED
        assert refusal in capsys.readouterr().err


def test_the_notes_say_what_a_student_sent_instead(tmp_path):
    (tmp_path / "empty.nblab").write_text("")
    (tmp_path / "week3.ipynb").write_text("{}")
    relabelled = HELD_OUT.frame.assign(**{TARGET: HELD_OUT.frame[TARGET].astype(str) + "!"})
    nl.save(trained(nl.Data(relabelled, target=TARGET), epochs=1), tmp_path / "labels.nblab")
    marks = nl.Exercise("", HELD_OUT, error="5%").grade(tmp_path)
    empty, labels, notebook = marks["notes"]
    assert empty.startswith("It is empty.")
    assert "but the exercise's classes are" in labels
    assert notebook.startswith("It is a notebook.")
    assert list(marks) == ["file", "verdict", "mark", "accuracy", "rmse", "notes"]


def understate(path, names):
    """Divide these counts of a saved run by ten, as an editor of its text could."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    record = (document := json.loads(members["nblab.json"]))["content"]
    for name in {"epoch", "recorded", *names} - {"history"}:
        record["state"]["numbers"]["run"][name] //= 10
    if "history" in names:
        history, file = np.load(path)[record["history"]["file"]], io.BytesIO()
        np.save(file, history[: len(history) // 10])
        members[record["history"]["file"]] = file.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"nblab.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("edited", "turned", "data", "left"),
    [
        (["steps"], False, False, "its history reaches epoch 50"),
        (["history"], False, True, "its steps make 50"),
        (["history", "steps"], True, False, "its journal reaches epoch 50"),
    ],
)
def test_an_understated_count_of_epochs_gets_no_mark(edited, turned, left, data, tmp_path):
    exp = trained(nl.samples.moons(), epochs=50)
    if turned:
        exp.learning_rate = 0.5
    nl.save(exp, tmp_path / "a.nblab", data=data)
    understate(tmp_path / "a.nblab", edited)
    (row,) = nl.Exercise("", epochs=10).grade(tmp_path).to_dict("records")
    assert (row["verdict"], row["mark"]) == ("inconsistent", None)
    assert row["notes"] == f"It counts 5 epochs, but {left}."
    assert nl.Exercise("", hidden_units=6).grade(tmp_path)["mark"].tolist() == [1]


def test_an_honest_run_is_consistent_whatever_was_done_to_it(tmp_path):
    exp = trained(nl.samples.moons(), epochs=0)
    doings = [
        lambda: exp.set(batch_size=3),
        exp.randomize,
        lambda: exp.set(batch_size=None),
        lambda: exp.set(batch_size=7, training_rows=30),
        lambda: exp.set(learning=False),
        lambda: exp.set(data=nl.samples.moons(50), training_rows=None, learning=True),
        lambda: exp.optimizer.set(learning_rate=0.1),
        lambda: exp.net["tanh"].set(size=3),
        lambda: exp.use(nl.EarlyStopping(1)),
        lambda: exp.rewind(2),
    ]
    for number, doing in enumerate(doings):
        for stage, go_on in enumerate((doing, lambda: exp.train(2), lambda: exp.step(2))):
            go_on()
            nl.save(exp, tmp_path / f"{number}-{stage}.nblab", data=bool(stage))
    assert set(nl.Exercise("", epochs=100).grade(tmp_path)["notes"]) == {""}


def test_a_small_file_with_much_work_is_left_to_be_graded_alone(tmp_path, monkeypatch):
    digits = nl.samples.digits()
    slow = nl.Convolution(16, 8, padding=20), nl.MaxPool(41)
    for name, hidden in (("quick", [nl.Tanh(30)]), ("slow", slow)):
        net = nl.Net(nl.Input((8, 8)), *hidden, nl.Softmax())
        nl.save(nl.Experiment(net, digits), tmp_path / f"{name}.nblab", data=False)
    monkeypatch.setattr(net_size, "MOST_WORK", 10**8)
    exercise = nl.Exercise("", nl.Data(digits.frame[:100], target=digits.targets), error=0.9)
    marks = exercise.grade(tmp_path)
    assert marks["verdict"].tolist() == ["passed", "too large"]
    assert marks["mark"].isna().tolist() == [False, True]
    assert "2.3e+08 multiplications" in marks["notes"][1]  # 100 × 16 × 41² × (8² + 20 + 1)
    assert exercise.grade(tmp_path / "slow.nblab")["verdict"].tolist() == ["passed"]


@pytest.mark.parametrize(
    "withhold",
    [
        lambda data: data.choose(inputs=["a"]),
        lambda data: data | nl.Select(["key"], drop=True),
        lambda data: data | nl.Select([0]),
    ],
)
def test_a_withheld_column_stays_withheld_on_other_rows(tmp_path, withhold):
    def rows(seed):
        a, noise = np.random.default_rng(seed).normal(size=(2, 200))
        frame = pd.DataFrame({"a": a, "key": a + noise / 3})
        return nl.Data(frame.assign(y=np.where(frame.key > 0, "p", "q")), target="y")

    nl.save(trained(rows(0), epochs=30), tmp_path / "cheat.nblab")
    nl.save(trained(withhold(rows(0)), epochs=30), tmp_path / "honest.nblab")
    exercise = nl.Exercise("Use only a.", withhold(rows(1)), accuracy=0.7)
    for marks in (exercise.grade(tmp_path), exercise.grade(tmp_path, rows(2))):
        assert marks["verdict"].tolist() == ["failed", "passed"]
        assert "needs 'key'" in marks["notes"][0]
    with pytest.raises(ValueError, match="gives 'a', but these rows lack it"):
        exercise.grade(tmp_path, nl.Data(rows(2).frame.drop(columns="a"), target="y"))


@pytest.mark.filterwarnings("error")
def test_a_forecast_is_marked_as_one_on_other_rows_and_a_trend_is_no_change_of_units(tmp_path):
    series = nl.Data(pd.DataFrame({"v": np.arange(300) ** 1.5}), target="v")
    windows = series | nl.Windows(4, ahead=3)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), windows)
    exp.train(30)
    nl.save(exp, tmp_path / "honest.nblab")
    exercise = nl.Exercise("Forecast.", windows, error=500)
    assert exercise.check(exp)
    assert exercise.grade(tmp_path, series)["verdict"].tolist() == ["passed"]


def test_other_rows_need_no_identifier(tmp_path):
    frame = HELD_OUT.frame
    numbered = nl.Data(frame.assign(id=range(len(frame))), target=TARGET)
    nl.save(trained(numbered), tmp_path / "honest.nblab")
    marks = nl.Exercise("", numbered, accuracy=0.8).grade(tmp_path, HELD_OUT)
    assert marks["verdict"].tolist() == ["passed"]


def test_held_out_rows_are_read_as_each_nets_own_were(tmp_path):
    lines = ["01,1", "02,5", "03,9", "A1,20"]
    (tmp_path / "given.csv").write_text("\n".join(["code,y", *lines * 30]))
    (tmp_path / "held.csv").write_text("\n".join(["code,y", *lines[:3] * 5]))
    exp = nl.Experiment(
        nl.Net(nl.Input(), nl.Tanh(6), nl.Linear()), nl.read(tmp_path / "given.csv", target="y")
    )
    exp.train(200)
    assert nl.Exercise("", nl.read(tmp_path / "held.csv", target="y"), error=0.5).check(exp)
