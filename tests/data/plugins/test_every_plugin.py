"""One suite over every built-in plugin: fitted on training rows only, and undone (promise 2)."""

import json

import numpy as np
import pytest

import nblab as nl
from nblab.data import plugins
from nblab.data.preparation.pipeline import Preparation
from tests.data.preparing import mixed, oracle

EXAMPLES = [
    nl.Normalizer(-1, 1),
    nl.Standardize(),
    nl.Standardize(together=True),
    nl.CenterOnZero(),
    nl.Log(),
    nl.Windows(3, ahead=2),
    nl.Difference(2),
    nl.MovingAverage(4),
    nl.SequenceScale(),
    nl.TurningPoints(20, columns="a"),
    nl.OneHot(2),
    nl.Impute("median"),
    nl.Impute("previous"),
    nl.Tokens("characters"),
    nl.Dates(),
    nl.Select(["a", "colour"]),
    nl.Filter(columns="b", high=5),
    nl.Balance(columns="colour"),
    nl.Noise(0),
    nl.PCA(2),
    nl.Features(["a", "a*b", "sin(b)"]),
    nl.Apply(np.sqrt, np.square),
]
every_plugin = pytest.mark.parametrize("plugin", EXAMPLES, ids=repr)


def test_every_plugin_has_an_example():
    assert {type(plugin).__name__ for plugin in EXAMPLES} == set(plugins.__all__) - {"Plugin"}


@every_plugin
def test_validation_rows_have_no_effect_on_training(plugin):
    frame = mixed()
    first = (nl.Data(frame, target="y") | plugin).prepare(0.3)
    held = first.validation.index
    frame.loc[held, ["a", "y"]] *= 1000
    frame.loc[held, ["b", "colour"]] = [np.nan, "mauve"]
    frame.loc[held, "when"] += np.timedelta64(10**7, "m")
    second = (nl.Data(frame, target="y") | plugin).prepare(0.3)
    np.testing.assert_array_equal(second.train.x, first.train.x)
    np.testing.assert_array_equal(second.train.y, first.train.y)
    assert not np.array_equal(second.validation.x, first.validation.x)


@every_plugin
@pytest.mark.parametrize("output_range", [(0, 1), (-np.inf, np.inf)])
def test_a_perfect_net_gives_the_targets_back(plugin, output_range):
    frame = mixed()
    data = nl.Data(frame, target="y") | plugin
    prepared = data.prepare(0.3, output_range=output_range)
    for rows in (prepared.train, prepared.validation):
        assert rows.x.dtype == rows.y.dtype == np.float32
        assert rows.x.flags.c_contiguous
        assert np.isfinite(rows.x).all()
        found = prepared.preparation.predict(frame, oracle(rows))
        np.testing.assert_allclose(found[rows.index], frame["y"][rows.index], rtol=1e-5)


@every_plugin
def test_what_was_learned_survives_json(plugin):
    def plain(array):
        assert array.dtype.kind == "f"
        return {"array": array.tolist()}

    def revive(value):
        return np.array(value["array"]) if "array" in value else value

    old = (nl.Data(mixed(), target="y") | plugin).prepare().preparation
    chain = [fitted.copy() for fitted in old.chain]
    for fresh, fitted in zip(chain, old.chain, strict=True):
        fresh.state = json.loads(json.dumps(fitted.state, default=plain), object_hook=revive)
    new = Preparation(old.layout, chain, old.input_names, old.output_names, old.origins)
    np.testing.assert_array_equal(new.rows(mixed(seed=1)).x, old.rows(mixed(seed=1)).x)
    np.testing.assert_array_equal(new.rows(mixed(seed=1)).y, old.rows(mixed(seed=1)).y)


@every_plugin
def test_its_repr_makes_it_again(plugin):
    assert eval(f"nl.{plugin!r}").settings() == plugin.settings()


@every_plugin
def test_an_unknown_column_is_refused_by_name(plugin):
    plugin = plugin.copy()
    plugin.columns = "colur"
    with pytest.raises(ValueError, match=f"{type(plugin).__name__} names .*'colur'.*'colour'"):
        (nl.Data(mixed(), target="y") | plugin).prepare()


@pytest.mark.parametrize("cls", [nl.MovingAverage, nl.Impute, nl.Noise, nl.PCA])
def test_what_cannot_be_undone_refuses_the_target_by_name(cls):
    with pytest.raises(ValueError, match=f"{cls.__name__} cannot be undone.*'y'"):
        (nl.Data(mixed(), target="y") | cls(columns=["a", "y"])).prepare()
