import copy
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nblab.options import Option, Part


class Oven(Part, abstract=True):
    heat = Option(180.0, range=(0, 300), without=[0], help="Degrees.")
    trays = Option(1, range=(1, None), help="How many.")
    mode = Option("fan", choices=["fan", "grill"], help="How it heats.")
    timer = Option(None, kind=int, keyword_only=True, help="Minutes.")

    def check(self):
        if self.mode == "grill" and self.trays > 1:
            raise ValueError("The grill takes one tray.")


def test_the_signature_follows_the_declarations():
    assert str(inspect.signature(Oven)) == "(heat=180.0, trays=1, mode='fan', *, timer=None)"


@given(st.floats(0, 300, exclude_min=True), st.integers(1, 10**9), st.none() | st.integers(0, 9))
def test_a_repr_a_copy_and_a_pickle_all_give_the_same_part(heat, trays, timer):
    oven = Oven(heat, trays, timer=timer)
    oven.observe(lambda _: None)
    for twin in (eval(repr(oven)), oven.copy(), copy.copy(oven), pickle.loads(pickle.dumps(oven))):
        assert twin.settings() == {"heat": heat, "trays": trays, "mode": "fan", "timer": timer}


def test_values_become_plain_python():
    settings = Oven(np.int32(200), np.float64(2), np.str_("fan")).settings()
    assert list(map(type, settings.values())) == [float, int, str, type(None)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heat": 0}, "Oven's heat must be a number that is above 0 and at most 300, but it is 0."),
        ({"heat": float("nan")}, "but it is nan"),
        ({"heat": None}, "but it is None"),
        ({"heat": np.ones(3)}, "a number"),
        ({"heat": 1j}, "a number"),
        ({"trays": 1.5}, "whole number"),
        ({"trays": True}, "whole number"),
        ({"trays": float("inf")}, "whole number"),
        ({"trays": 10**400}, "whole number"),
        ({"mode": "Fan"}, "one of 'fan', 'grill'"),
        ({"mode": np.array(["fan", "grill"])}, "one of"),
        ({"heat": 100, "tray": 2}, "Did you mean trays?"),
        ({"mode": "grill", "trays": 2}, "one tray"),
    ],
)
def test_a_refusal_explains_itself_and_changes_nothing(changes, message):
    with pytest.raises(ValueError, match=message):
        Oven(**changes)
    oven, events = Oven(), []
    oven.observe(events.append)
    with pytest.raises(ValueError, match=message) as refusal:
        oven.set(**changes)
    assert len(str(refusal.value)) < 200
    assert (repr(oven), events) == ("Oven()", [])


def test_too_many_arguments_are_answered_with_the_signature():
    with pytest.raises(ValueError, match=r"Write Oven\(heat=180.0"):
        Oven(1, 1, "fan", 5)


def test_assigning_checks_and_tells_observers_until_they_leave():
    oven, events = Oven(), []
    leave = oven.observe(events.append)
    oven.heat = 90
    leave()
    oven.heat = 95
    with pytest.raises(ValueError, match="heat"):
        oven.heat = 301
    assert (oven.heat, events) == (95, ["changed"])
