import numpy as np
import pandas as pd
import pytest

import nblab as nl


@pytest.fixture
def experiment():
    """A straight line with one row far off it and one with no target, under an unordered index."""
    frame = pd.DataFrame({"x": np.linspace(0, 1, 100)}, index=np.arange(100)[::-1] // 2)
    y = 3 * frame.x.to_numpy()
    y[[3, 70]] = np.nan, 9
    with pytest.warns(UserWarning, match="1"):
        return nl.Experiment(
            nl.Net(nl.Input(), nl.Linear()), nl.Data(frame.assign(y=y), target="y")
        )


def first_row(explorer):
    table = explorer.widget.table
    return dict(zip(table["header"], table["rows"][0], strict=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_worst_row_comes_first_and_follows_the_training(explore, experiment):
    explorer = explore(experiment)
    for _ in range(2):
        experiment.train(100)
        worst = first_row(explorer)
        predicted = experiment.predict({"x": 70 / 99}).item()
        assert (worst["row"], worst["index"], worst["y"]) == ("70", "14", "9")
        assert float(worst["error"]) == pytest.approx(9 - predicted, abs=1e-3)
    assert explorer.widget.table["caption"].endswith("of 99")
    assert explorer.widget.view["dots"]["ends"][1] == worst["error"]

    explorer.select(explorer.data.frame.x < 0.5)
    assert float(first_row(explorer)["x"]) < 0.5


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_another_table_or_closing_ends_the_following(explore, experiment):
    moved_on, closed = explore(experiment), explore(experiment)
    moved_on.show(nl.samples.iris())
    before = first_row(closed)
    closed.close()
    experiment.train(5)
    assert "error" not in first_row(moved_on)
    assert first_row(closed) == before
