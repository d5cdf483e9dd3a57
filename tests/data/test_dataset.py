"""`Data` takes tables as people have them, or says what is wrong."""

import gc

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.data.plugins import Plugin
from tests.data.preparing import SOFTMAX, inputs_of, mixed

X = np.arange(12.0).reshape(6, 2)
Y = np.array([0, 1, 0, 1, 0, 1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nl.Data(X, Y[:5]), "6 rows but y has 5"),
        (lambda: nl.Data([[1, 2], [3]]), "equally long"),
        (lambda: nl.Data(np.empty((0, 2))), "needs rows"),
        (lambda: nl.Data("rows.csv"), "nl.read"),
        (lambda: nl.Data(row for row in X), "nl.Stream"),
        (lambda: nl.Data(X, Y, target=0), "both"),
        (lambda: nl.Data(X, Y, scale=True), "scale must be"),
        (lambda: nl.Data(mixed(), target="color"), "Did you mean 'colour'"),
        (lambda: nl.Data(mixed(), target="y", inputs=["a", "y"]), "both an input and a target"),
        (lambda: nl.Data(mixed(), mixed()["y"]), "in both x and y"),
        (lambda: nl.Data(mixed()[["a"]], mixed()["y"][::-1]), "different indexes"),
        (lambda: nl.Data(pd.DataFrame(X, columns=["a", "a"])), "more than one is called 'a'"),
        (lambda: nl.Data(X) | nl.Normalizer, r"Normalizer\(\)"),
        (lambda: nl.Data(X) | 3, "plugin or a function"),
        (lambda: nl.Data(X, Y).prepare(1.0), "share from 0"),
        (lambda: nl.Data(X[:1], Y[:1]).prepare(0.5), "at least two"),
        (lambda: nl.Data(X, np.full(6, np.nan)).prepare(), "no target"),
        (lambda: nl.Data(X[:, 0], target=0).prepare(), "no inputs"),
        (lambda: nl.Data(X, Y + 0.5).prepare(**SOFTMAX), "Softmax chooses one class"),
        (lambda: nl.Data(X, Y * 0).prepare(**SOFTMAX), "at least two classes"),
        (lambda: nl.Data(np.arange(500), np.arange(500)).prepare(**SOFTMAX), "too many"),
        (lambda: nl.Data(mixed(), target="when").prepare(), "holds dates"),
        (lambda: nl.Data({"a": [[1], [2]], "y": [1, 2]}, target="y").prepare(), "containers"),
        (lambda: nl.Data(X * 1j, Y).prepare(), "real numbers"),
    ],
)
def test_refusals_name_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("bad", [np.inf, -np.inf, 9.97e36, 1e308])
@pytest.mark.parametrize("column", ["a", "y"])
@pytest.mark.parametrize("scale", ["auto", None])
def test_infinite_and_absurd_values_are_refused_by_column_and_row(bad, column, scale):
    frame = mixed()
    frame.loc[31, column] = bad
    with pytest.raises(ValueError, match=f"'{column}' holds .* in row 31"):
        nl.Data(frame, target="y", scale=scale).prepare()


@pytest.mark.parametrize(
    "cast",
    [
        lambda f: f.convert_dtypes(),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.astype(object),
        lambda f: f.astype({"colour": "category", "flag": "boolean"}),
        lambda f: f.assign(when=f["when"].dt.strftime("%Y-%m-%d")),
        lambda f: f.assign(when=f["when"].dt.date),
        lambda f: f.assign(when=f["when"].dt.tz_localize("Asia/Tokyo")),
        lambda f: f.assign(when=f["when"].dt.to_period("D")),
        lambda f: f.set_axis(np.zeros(len(f), int)),
        lambda f: f.to_dict("records"),
        lambda f: f.to_dict("list"),
    ],
)
def test_every_way_of_storing_a_table_gives_the_same_inputs(cast):
    frame = mixed().assign(flag=np.arange(120) % 3 == 0)
    frame.loc[9, "colour"] = None
    pd.testing.assert_frame_equal(
        inputs_of(nl.Data(cast(frame), target="y")), inputs_of(nl.Data(frame, target="y"))
    )


def test_a_name_wins_over_a_position():
    frame = pd.DataFrame(np.eye(3), columns=[2, 1, 0])
    assert nl.Data(frame, target=0).targets == [0]
    assert nl.Data(frame, target=-3).targets == [2]
    assert nl.Data(frame, target=0).prepare().train.actual.ravel().tolist() == [0, 0, 1]


def test_a_flat_array_is_one_column_and_an_image_is_laid_out_flat():
    assert nl.Data(np.arange(5), np.arange(5)).prepare().train.x.shape == (5, 1)
    images = np.arange(24).reshape(4, 2, 3)
    prepared = nl.Data(images, Y[:4], scale=None).prepare()
    assert prepared.train.x.tolist() == images.reshape(4, 6).tolist()
    assert prepared.preparation.inputs(images[1]).tolist() == [[6, 7, 8, 9, 10, 11]]


def test_numbers_beside_text_in_a_list_stay_numbers():
    found = inputs_of(nl.Data([[1.5, "a"], [2.5, "b"]], [0, 1], scale=None))
    assert found.to_dict("list") == {"x0": [1.5, 2.5], "x1=a": [1, 0], "x1=b": [0, 1]}


def test_unscaled_float32_is_neither_converted_nor_copied_again():
    data = nl.Data(np.ones((100, 784), np.float32), np.arange(100) % 10, scale=None)
    assert np.shares_memory(data.prepare(0, **SOFTMAX).train.x, data.held.x)
    assert data._frame is None


@pytest.mark.parametrize("as_frame", [False, True])
def test_the_callers_changes_arrive_only_with_reload(as_frame):
    x = pd.DataFrame(X.copy(), columns=["a", "b"]) if as_frame else X.copy()
    data = nl.Data(x, Y, scale=None) | nl.Apply(np.negative)
    (x.iloc if as_frame else x)[0, 0] = 99
    assert data.prepare().train.x[0, 0] == 0
    assert data.reload().prepare().train.x[0, 0] == -99


def test_chaining_and_preparing_leave_the_data_and_the_plugin_as_they_were():
    data, plugin = nl.Data(mixed(), target="y"), nl.Normalizer()
    (data | plugin).prepare()
    assert data.plugins == ()
    assert plugin.state is None
    pd.testing.assert_frame_equal(data.frame, mixed())


@pytest.mark.parametrize(
    "data",
    [
        lambda: nl.Data(mixed(), target="y", inputs=["b", "a"], scale=None) | np.sqrt,
        lambda: nl.Data(mixed(), target="y").choose(target="a") | nl.Normalizer(-1, columns="b"),
        lambda: nl.Data(X, Y).choose(inputs="x1"),
        lambda: nl.Data(X, Y).choose(target="x0"),
        lambda: nl.samples.moons(60, noise=0.3).choose(inputs=["x"]) | nl.Noise(0.2),
        lambda: nl.samples.iris().choose(target=None) | nl.PCA(3),
    ],
)
def test_code_and_reload_make_the_same_data(data):
    data = data()
    again = eval(data.code(), {"nl": nl, "np": np, "frame": mixed(), "x": X, "y": Y})
    for other in (again, data.reload()):
        assert other.targets == data.targets
        pd.testing.assert_frame_equal(inputs_of(other), inputs_of(data))


def test_choosing_on_a_file_is_one_call_to_read(tmp_path):
    mixed().to_csv(tmp_path / "rows.csv", index=False)
    data = nl.read(tmp_path / "rows.csv", target="y").choose(target="a", inputs=["b"])
    assert "choose" not in data.code()
    assert (data.reload().targets, data.reload().inputs) == (["a"], ["b"])
    assert "rows.csv" in repr(data)


def test_preview_gives_the_rows_before_and_after_a_plugin():
    plugin = nl.Normalizer(2, 3, columns="x0")
    data = nl.Data(np.arange(10_000.0)) | np.negative | plugin
    before, after = data.preview(upto=plugin), data.preview()
    assert len(before) == 2000
    assert before.index.max() > 9000
    assert before["x0"].tolist() == (-before.index).tolist()
    assert after["x0"].agg(["min", "max"]).tolist() == pytest.approx([2, 3])


def test_a_plugin_knows_its_data_without_keeping_it_alive():
    plugin = nl.Normalizer()
    data = nl.Data(X) | plugin | nl.Noise()
    assert plugin.data is data
    del data
    gc.collect()
    assert plugin.data is None


def test_code_does_not_put_a_users_own_plugin_in_nl():
    class Halve(Plugin, abstract=True):
        def apply(self, values, state):
            return values / 2

    assert (nl.Data(X) | Halve()).code() == "nl.Data(x) | Halve()"


def test_a_wide_table_keeps_its_columns_apart():
    frame = pd.DataFrame(np.arange(200).reshape(4, 50)).astype({3: "Int64", 7: np.float32})
    found = inputs_of(nl.Data(frame.assign(kind="a")[["kind", *frame.columns[::-1]]], scale=None))
    np.testing.assert_array_equal(found[[str(name) for name in frame]], frame)
