import pytest

import nblab as nl
from nblab.ui import default_views
from nblab.ui.core import widget_pictures
from nblab.ui.views.doctor_view import DoctorView
from tests.teaching.doctor.test_doctor import SICK, circle
from tests.ui.panels import eventually


def buttons(view):
    view.refresh()
    assert view.message.value == ""
    return [name for name, _ in view.scene["buttons"]]


def examined(view):
    eventually(lambda: view.doctor.is_current)
    return view


@pytest.mark.parametrize("case", ["diverged", "tiny", "sunk", "deep", "noisy"])
def test_a_fault_is_shown_with_its_plot_and_has_a_picture(case):
    doctor = nl.Doctor(SICK[case][1]())
    view = default_views.view(doctor)
    figures = widget_pictures.parts_of(view)
    assert buttons(view) == ["fix"]
    assert view.scene["code"] == doctor.latest.fix.code
    assert view.plot.marks
    assert [bool(figure.axes) for figure in figures] == [False, False, True]
    view.close()


def test_it_examines_by_itself_but_never_during_a_run():
    exp = circle(optimizer=nl.Adam(1e-6))
    exp.pace = 50
    exp.start(1000)
    view = DoctorView(exp)
    widget_pictures.parts_of(view)
    view._when_idle()
    assert (buttons(view), view.doctor.latest) == (["stop"], None)
    view.stop()
    assert buttons(examined(view)) == ["fix"]
    view.close()


def test_advice_that_is_out_of_date_is_not_applied():
    exp = circle(optimizer=nl.Adam(1e-6))
    view = DoctorView(doctor := nl.Doctor(exp))
    assert doctor.diagnosis.fix
    exp.learning_rate = 0.02
    with pytest.raises(ValueError, match="has changed since"):
        view.fix()
    assert exp.learning_rate == 0.02
    view.close()


@pytest.mark.parametrize("case", ["no hidden layer", "huge", "deep"])
def test_the_lab_follows_a_fix_and_its_undoing(case):
    exp = SICK[case][1]()
    lab, before = nl.Lab(exp, views=["Doctor"]), repr((exp.net, exp.data))
    view = examined(lab.shown["Doctor"])
    view.fix()
    lab.refresh()
    assert before != repr((exp.net, exp.data)) == repr((lab.bench.net, lab.experiment.data))
    view.undo()
    lab.refresh()
    assert before == repr((exp.net, exp.data)) == repr((lab.bench.net, lab.experiment.data))
    assert (lab.experiment, lab.message.value) == (exp, "")
    lab.close()
