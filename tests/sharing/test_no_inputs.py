from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nblab as nl


@pytest.mark.parametrize("way", ["read", "choose", "as format 1 saved it"])
def test_a_choice_of_no_inputs_survives_code_reloading_and_saving(way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.arange(60)
    pd.DataFrame({"wind": np.cos(rows), "sea": np.sin(rows)}).to_csv("sea.csv", index=False)
    data = nl.read("sea.csv", "sea", inputs=[])
    if way == "choose":
        data = nl.read("sea.csv").choose(target="sea", inputs=[])
    elif way != "read":
        data.source = replace(data.source, arguments={"target": "sea"})
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data | nl.Windows(3))
    exp.train(2)
    nl.save(exp, "sea.nblab")
    for each in (nl.load("sea.nblab"), *[exp] * (way in ("read", "choose"))):
        exec(nl.to_code(each), made := {})
        each.reload()
        assert made["exp"].data.inputs == each.data.inputs == []
        np.testing.assert_array_equal(made["exp"].forecast(3), each.forecast(3))
