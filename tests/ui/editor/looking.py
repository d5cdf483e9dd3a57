"""What the tests of the editor share."""

import numpy as np


def blocks(lab):
    """What the page was sent about each block and wire, by id."""
    scene = lab.editor.widget.scene
    return {each["id"]: each for each in (*scene["blocks"], *scene["wires"])}


def fields(lab, block):
    lab.editor.do("select", blocks=[block])
    return {field["label"]: field for field in lab.editor.widget.properties["fields"]}


def assert_same_weights(one, other):
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], name)


def assert_code_rebuilds(lab):
    exec(lab.editor.do("whole_code")["code"], made := {})
    assert repr(made["exp"].net) == repr(lab.experiment.net)
    assert_same_weights(made["exp"].weights, lab.experiment.weights)
