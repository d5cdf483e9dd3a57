import pytest

import nblab as nl

EARLY, LATE = ([[0.0], [1.0]], [0, 1]), ([[2.0], [3.0], [4.0]], [0, 1, 1])


def test_a_flip_changes_the_source_and_tells_observers_once():
    early, late = nl.Data(*EARLY), nl.Data(*LATE)
    switch, events = nl.Switch({"early days": early}, late=late), []
    switch.observe(events.append)
    assert switch.current is early
    switch.select("late")
    switch.select("late")
    assert switch.current is late
    assert events == ["changed"]


def test_a_plugin_is_chained_onto_every_source():
    switch = nl.Switch(early=nl.Data(*EARLY), late=nl.Data(*LATE))
    switch.select("late")
    chained = switch | nl.Normalizer(0, 1)
    assert chained.selected == "late"
    assert [len(chained[name].plugins) for name in chained] == [1, 1]
    assert not switch.current.plugins


def test_refusals():
    switch = nl.Switch(early=nl.Data(*EARLY))
    with pytest.raises(ValueError, match=r"no 'late'. Choose from \['early'\]"):
        switch.select("late")
    assert switch.selected == "early"
    with pytest.raises(ValueError, match="named choices"):
        nl.Switch()
    with pytest.raises(ValueError, match="must be a Data"):
        nl.Switch(early="early.csv")
