import json
import re
import shlex
import shutil
import sys
import urllib.error
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab import cli
from tests.as_a_user import fetch, opened, penguins_in, run
from tests.training.making import assert_same_run

NBLAB = [sys.executable, "-m", "nblab"]


@pytest.fixture
def nblab(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds penguins.csv. Gives exit code, out and err."""
    monkeypatch.chdir(tmp_path)
    penguins_in(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as ending:
            cli.main(shlex.split(line))
        return ending.value.code, *capsys.readouterr()

    return command


def scores(said, part):
    header, row = (
        re.search(rf"^{start} +(rows|\d).*", said, re.MULTILINE)[0] for start in ("", part)
    )
    figures = (float(word.strip("%").replace(",", "")) for word in row.split()[1:])
    return dict(zip(header.split(), figures, strict=True))


def test_help_loads_no_heavy_library():
    script = "import atexit, sys, nblab.cli; atexit.register(lambda: print(*sys.modules));"
    said = run(sys.executable, "-c", f"{script}nblab.cli.main(['train', '--help'])")
    assert "--target" in said
    assert {"numpy", "pandas", "numba", "jupyterlab"}.isdisjoint(said.split())


def test_copying_keeps_edits_and_restores_what_is_missing(tmp_path, root):
    (tmp_path / cli.TOUR).write_text("my edits")
    run(*NBLAB, "--copy-only", "--folder", tmp_path)
    course = {path.name for path in (root / "notebooks").glob("*.ipynb")}
    assert {path.name for path in tmp_path.iterdir()} == course
    assert (tmp_path / cli.TOUR).read_text() == "my edits"
    lesson = "06-your-own-data.ipynb"
    assert (tmp_path / lesson).read_bytes() == (root / "notebooks" / lesson).read_bytes()


def test_alone_it_serves_the_tour_behind_a_token_whatever_jupyter_is_set_to(tmp_path):
    (settings := tmp_path / "jupyter_config").mkdir()
    lax = {"IdentityProvider": {"token": ""}, "ServerApp": {"token": "", "ip": "127.0.0.2"}}
    (settings / "jupyter_server_config.json").write_text(json.dumps(lax))
    with opened(NBLAB, tmp_path, tmp_path) as link:
        address, token = re.fullmatch(r"(.*)/lab/tree/00-tour\.ipynb\?(token=\w+)", link).groups()
        tour = f"{address}/api/contents/00-tour.ipynb"
        assert json.loads(fetch(f"{tour}?{token}"))["type"] == "notebook"
        with pytest.raises(urllib.error.HTTPError, match="403"):
            fetch(tour)


def test_classes_are_learned_scored_and_written_in_row_order(nblab):
    line = "train penguins.csv --target species --output out.csv"
    code, said, _ = nblab(line)
    assert code == 0
    assert "3 classes" in said
    assert scores(said, "validation")["accuracy"] >= 97
    predicted, actual = (pd.read_csv(name).species for name in ("out.csv", "penguins.csv"))
    assert (predicted == actual).mean() > 0.97
    assert nblab(line)[1] == said


def test_printed_scores_are_those_of_the_written_predictions(nblab):
    frame = pd.read_csv("penguins.csv").dropna()
    frame[::2].to_csv("a.csv", index=False)
    frame[1::2].to_csv("b.csv", index=False)
    _, said, _ = nblab(
        "train a.csv --target 5 --hidden 8,4 --ignore year --test b.csv --predict b.csv "
        "--output out.xlsx"
    )
    assert "body_mass_g, as numbers" in said
    assert "11-8-4-1" in said
    misses = (
        pd.read_excel("out.xlsx", engine="openpyxl").body_mass_g - pd.read_csv("b.csv").body_mass_g
    )
    assert scores(said, "test")["rmse"] == pytest.approx(np.sqrt((misses**2).mean()), rel=1e-3)
    assert scores(said, "test")["rmse"] < 400


def test_a_few_whole_numbers_are_classes_unless_the_user_says_otherwise(nblab):
    assert "3 classes" in nblab("train penguins.csv --target year --epochs 1")[1]
    assert "as numbers" in nblab("train penguins.csv --target year --epochs 1 --task numbers")[1]


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ("day,n\n01/02/2024,1\n03/07/2024,2\n", "--monthfirst"),
        ("a;n\n1,234;1\n5,678;2\n2.345;3\n", "--decimal ,"),
        ("a,n\n1,1\n2,2\n3,4,5\n4,3\n5,5\n6,6\n", "--ragged skip"),
    ],
)
def test_the_advice_in_a_refusal_is_an_option_that_works(nblab, table, advice):
    Path("t.csv").write_text(table)
    code, _, complaint = nblab("train t.csv --target n --epochs 1")
    assert code == 1
    assert advice in complaint
    assert nblab(f"train t.csv --target n --epochs 1 {advice}")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv --target a", "absent.csv"),
        ("penguins.csv", "--target: 'species'"),
        ("penguins.csv --target specis", "Did you mean 'species'"),
        ("penguins.csv --target species --task numbers", "--task classes"),
        ("penguins.csv --target species --validation 2", "validation"),
        ("penguins.csv --target species --learning-rate -1", "learning_rate"),
        ("penguins.csv --target species --output ./penguins.csv", "would replace"),
        ("penguins.csv --target species --output no/out.csv", "does not exist"),
        ("penguins.csv --target species --output out.doc", "must end in"),
    ],
)
def test_a_refusal_is_one_line_before_any_training(nblab, arguments, cause):
    before = Path("penguins.csv").read_bytes()
    code, said, complaint = nblab(f"train {arguments}")
    assert (code, said, complaint.count("\n")) == (1, "", 1)
    assert cause in complaint
    assert Path("penguins.csv").read_bytes() == before


@pytest.mark.parametrize("option", ["--hidden 3,x", "--lines 5", "--header maybe", "--predict a"])
def test_a_malformed_option_is_a_usage_error(nblab, option):
    code, _, complaint = nblab(f"train penguins.csv --target species {option}")
    assert code == 2
    assert option.split()[0] in complaint


def test_divergence_has_its_own_exit_code(nblab):
    code, _, complaint = nblab("train penguins.csv --target body_mass_g --learning-rate 1e36")
    assert code == 3
    assert "learning rate" in complaint


def test_raw_titanic_trains_with_the_defaults(nblab, shared):
    shutil.copy(shared / "classic" / "titanic.csv", ".")
    _, said, _ = nblab("train titanic.csv --target survived")
    assert "name is left out" in said
    assert scores(said, "validation")["accuracy"] > 75


def test_a_saved_run_predicts_shows_and_trains_on(nblab):
    train = "train penguins.csv --target species --patience 0"
    assert nblab(f"{train} --epochs 9 --output whole.csv --save whole.nblab")[0] == 0
    assert nblab(f"{train} --epochs 4 --save part.nblab")[0] == 0
    before = Path("part.nblab").read_bytes()
    code, said, _ = nblab("train part.nblab --epochs 5 --save more.nblab")
    assert (code, Path("part.nblab").read_bytes()) == (0, before)
    assert "Reached epoch 9" in said
    assert_same_run(nl.load("whole.nblab"), nl.load("more.nblab"))

    code, said, _ = nblab("predict more.nblab penguins.csv")
    assert (code, said) == (0, Path("whole.csv").read_text())
    assert nblab("predict more.nblab penguins.csv --probabilities --output p.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("p.csv").sum(axis=1), 1, rtol=1e-5)
    assert "epoch 9" in nblab("show more.nblab")[1]
    exec(nblab("show more.nblab --code")[1], made := {})
    assert_same_run(made["exp"], nl.load("whole.nblab"))


def test_resuming_finishes_the_run_that_was_asked_for(nblab):
    def make():
        net = nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax())
        return nl.Experiment(net, nl.read("penguins.csv", target="species"))

    exp, whole = make(), make()
    exp.pace = 1
    exp.start(6)
    nl.save(exp, "run.nblab", data=False)
    exp.stop()
    code, _, complaint = nblab("resume run.nblab")
    assert (code, "--data" in complaint) == (1, True)
    assert nblab("resume run.nblab --data penguins.csv")[0] == 0
    whole.train(6)
    assert_same_run(nl.load("run.nblab"), whole)
    assert "ended at epoch 6" in nblab("resume run.nblab")[1]


def test_predictions_read_rows_as_the_training_rows_were_read(nblab):
    Path("a.csv").write_text("code,size,y\n" + "01,1,a\n1,2,b\n01,-999,a\n1,1,b\n" * 9)
    Path("b.csv").write_text("code,size\n01,-999\n1,-999\n")
    assert nblab("train a.csv --target y --text code --missing -999 --save a.nblab")[0] == 0
    assert nblab("predict a.nblab b.csv")[1].split() == ["y", "a", "b"]


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("show penguins.csv", 1, "nl.save did not write it"),
        ("resume missing.nblab", 1, "no such file"),
        ("predict net.nblab penguins.csv", 1, "no experiment"),
        ("predict macro.nblab penguins.csv", 1, "add --trust"),
        ("predict macro.nblab penguins.csv --trust", 1, "lack the column"),
        ("train macro.nblab --hidden 3", 2, "--hidden"),
        ("train penguins.csv --target species --checkpoint 5", 2, "needs --save"),
        ("train penguins.csv --target species --save penguins.csv", 1, "would replace"),
    ],
)
def test_saved_files_are_refused_with_an_exit_code(nblab, line, code, words):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.moons())
    exp.macro(lambda exp: None)
    nl.save(exp, "macro.nblab")
    nl.save(exp.net, "net.nblab")
    found, _, complaint = nblab(line)
    assert (found, words in complaint) == (code, True), complaint


def test_search_says_when_the_training_error_ranks(nblab):
    line = "search penguins.csv --target species --seeds 2 --epochs 2"
    assert "rewards overfitting" not in nblab(f"{line} --folds 2 --save best.nblab")[1]
    assert "rewards overfitting" in nblab("search best.nblab --seeds 2 --epochs 2")[1]


def test_search_ranks_settings_scores_the_winner_on_test_rows_and_resumes(nblab):
    frame = pd.read_csv("penguins.csv")
    frame.assign(body_mass_g=frame.body_mass_g + 1).to_csv("test.csv", index=False)
    line = (
        "search penguins.csv --target species --vary hidden=none,8-4 --folds 3 --epochs 20 "
        "--vary learning-rate=1e-6,0.03 --test test.csv --folder runs --results all.csv "
        "--save best.nblab"
    )
    code, said, _ = nblab(line)
    assert code == 0
    table = pd.read_csv("all.csv")
    assert table["learning_rate"].tolist() == [0.03, 0.03, 1e-6, 1e-6]
    assert set(table["hidden"]) == {"none", "8-4"}
    assert scores(said.partition("\nbest")[2], "test")["accuracy"] > 95
    assert nl.load("best.nblab").learning_rate == 0.03
    shares = pd.read_csv("penguins.csv").species.value_counts(normalize=True)
    guess = float(re.search(r"same folds: majority ([\d.]+),", said)[1])
    assert guess == pytest.approx(np.sqrt((shares * (1 - shares)).mean()), abs=1e-3)
    written = {file: file.stat().st_mtime_ns for file in Path("runs").iterdir()}
    assert nblab(line)[:2] == (0, said)
    assert {file: file.stat().st_mtime_ns for file in Path("runs").iterdir()} == written
    code, _, error = nblab(line.replace("0.03", "0.04"))
    assert (code, "belongs to another search" in error) == (1, True)
    assert nblab("search best.nblab --vary tanh.size")[0] == 2
    assert "4 members" in nblab("search best.nblab --seeds 4 --epochs 4 --halve")[1]


def test_scores_come_with_baselines_and_a_giveaway_is_named(nblab):
    frame = pd.read_csv("penguins.csv")
    frame.assign(latin=frame.species.str.upper()).to_csv("leaky.csv", index=False)
    other = pd.read_csv("leaky.csv").assign(year=2010)
    other.to_csv("other.csv", index=False)
    line = "train leaky.csv --target species --epochs 1 --test other.csv"
    said = nblab(line)[1]
    assert "“latin” gives away “species”" in said
    commonest = frame.species.value_counts(normalize=True).max()
    assert re.search(rf"on the test rows\n +majority +{commonest:.1%}", said)
    assert "gives away" not in nblab(f"{line} --ignore latin")[1]


def test_rows_to_predict_that_lack_a_column_are_refused_before_training(nblab):
    pd.read_csv("penguins.csv").drop(columns="sex").to_csv("new.csv", index=False)
    code, said, error = nblab("train penguins.csv --target 0 --predict new.csv --output o.csv")
    assert (code, "training" in said, "lack the column 'sex'" in error) == (1, False, True)


def test_train_keeps_the_best_weights_when_the_epochs_run_out(nblab):
    line = "train penguins.csv --target body_mass_g --epochs 25 --learning-rate 0.2 --save a.nblab"
    assert "The weights are back at those of epoch" in nblab(line)[1]
    errors = (exp := nl.load("a.nblab")).history["validation_error"]
    assert exp.evaluate()["rmse"] == pytest.approx(errors.min(), rel=1e-5) != errors.iloc[-1]


def test_test_rows_that_were_all_trained_on_are_named_as_such(nblab):
    line = "train penguins.csv --target species --epochs 1 --validation 0 --test penguins.csv"
    assert "test=train" in nblab(line)[1]
