import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.data.target_leakage import leaking_inputs

FILE = "nblab-data/painted.csv"


def stroke(x, kind):
    return [[x + n / 2000, 0.7 + n % 9 / 100, kind] for n in range(40)]


@pytest.fixture
def painted(explore):
    """Two classes side by side, in one corner."""
    explorer = explore()
    explorer.do("start_painting")
    explorer.do("paint", points=stroke(0.7, 0) + stroke(0.9, 1))
    return explorer


def fitted(explorer):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), explorer.data)
    exp.train(1)
    return exp


def go_on(explorer):
    explorer.do("start_painting")
    explorer.do("paint", points=explorer.widget.view["points"] + stroke(0.1, 2))
    return len(pd.read_csv(FILE))


def test_a_painting_is_reopened_and_continued_in_its_own_file(painted, explore):
    before = Path(FILE).read_text()
    explorer = explore()
    explorer.do("pick", choice=f"file:{FILE}")
    assert (explorer.widget.view["tab"], explorer.data.targets) == ("Paint", ["class"])
    assert go_on(explorer) == 120
    assert Path(FILE).read_text().startswith(before)
    explorer.do("new_painting")
    explorer.do("paint", points=stroke(0.5, 0))
    assert [len(pd.read_csv(path)) for path in sorted(Path().glob("*/*.csv"))] == [40, 120]


def test_painting_goes_on_after_show_errors_and_loses_no_stroke(painted):
    exp = fitted(painted)
    painted.show_errors(exp)
    assert go_on(painted) == 120
    exp.train(1)
    assert len(painted.data) == 120
    painted.show_errors(exp)  # Its rows are older than the painting.
    assert go_on(painted) == 160
    exp.reload()
    exp.train(1)
    assert "error" in painted.widget.table["header"]
    assert len(painted.data) == 160


def test_a_table_that_only_has_the_name_is_not_painted_over(explore):
    Path("nblab-data").mkdir()
    Path(FILE).write_text("x,y,class\n3,4,A\n0,1,B\n")
    assert "Paint" not in explore(FILE).widget.view["tabs"]


def test_a_painting_draws_no_warning_of_giveaways_or_units(painted):
    assert painted.widget.advice["lines"] == []
    exp = fitted(painted)
    assert leaking_inputs(exp.data, exp.prepared.preparation) == []
    line = np.linspace(-1, 1.01, 20)
    with warnings.catch_warnings(action="error"):
        exp.predict(pd.DataFrame({"x": line, "y": line}))
    with pytest.warns(UserWarning, match="units seem to differ"):
        exp.predict(exp.data.frame.assign(x=lambda frame: frame.x / 100))
