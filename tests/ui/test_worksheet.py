import numpy as np
import pytest

import nblab as nl
from nblab.ui import default_views
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import widget_pictures
from tests.ui import experiments
from tests.ui.panels import gesture


def small():
    return experiments.chain(nl.samples.xor(), nl.Tanh(2), nl.Sigmoid(), optimizer=nl.SGD(0.5))


def sent(view):
    groups = (group for section in view.widget.scene["sections"] for group in section["groups"])
    return {row["name"]: row for _, rows in groups for row in rows}


def labels(view):
    return [control["label"] for control in view.widget.controls]


def test_each_gesture_is_a_call_on_the_sheet():
    sheet = nl.Worksheet(small())
    view = default_views.view(sheet)
    for name, *values in [("choose_row", 3), ("choose_blanks", 2), ("next",), ("next",)]:
        gesture(view, name, *values)
    gesture(view, "answer", "z3", f" {sheet['z3'].shown} ".replace("-", "−").replace(".", ","))
    gesture(view, "answer", "z4", "9")
    view.refresh()
    assert (sheet.row, sheet.at, view.widget.frame["at"]) == (3, "z4", "z4")
    assert [bool(mark) for mark in sheet.check().values()] == [True] + [False] * 5
    assert view.caption == "1 of 6 blanks are right."
    gesture(view, "reveal", "z4")
    view.refresh()
    assert [name for name, row in sent(view).items() if row["open"]] == ["a3", "a4", "z5", "a5"]
    assert view.caption == "1 of 6 blanks are right. Shown, and so still to answer: z4."
    assert "z4 is still blank. Its answer was shown" in repr(sheet.check())
    gesture(view, "answer", "z4", "")
    view.refresh()
    assert (sent(view)["z4"]["open"], view.caption) == (True, "1 of 6 blanks are right.")


def test_each_row_keeps_its_answers_until_the_sheet_is_renewed():
    view = default_views.view(sheet := nl.Worksheet(small(), 3, blanks="z3"))
    sheet.check(z3=9)
    for typed, answers in ((3, {"z3": 9}), (None, {"z3": 9}), (1, {}), (3, {"z3": 9}), (1, {})):
        gesture(view, "choose_row", typed)
        assert (sheet.answers, sheet.is_begun) == (answers, True)
    sheet.renew(3)
    assert (sheet.answers, sheet.is_begun) == ({}, False)


@pytest.mark.parametrize(
    ("call", "words"),
    [(("answer", "z3", "<b>x"), "not &#x27;&lt;b&gt;x"), (("choose_row", 9), "at most 3")],
)
def test_a_refused_gesture_is_a_sentence(call, words):
    view = default_views.view(nl.Worksheet(small(), blanks="z3"))
    gesture(view, *call)
    assert words in view.message.value
    assert (view.sheet.row, view.sheet.answers) == (0, {})


def test_an_open_blank_never_reaches_the_page():
    sheet = nl.Worksheet(small(), 3, blanks="a5")
    view = default_views.view(sheet)
    assert f"{sheet['a5'].shown}"[:5] not in repr(view.widget.scene["sections"])


def test_in_a_cell_it_stays_with_its_step_and_offers_the_present_one():
    view = default_views.view(nl.Worksheet(exp := small()))
    assert "Use the present weights" not in labels(view)
    exp.train(2)
    view.refresh()
    assert view.heading.endswith("before any training")
    assert "Use the present weights" in labels(view)
    gesture(view, "renew")
    view.refresh()
    assert view.heading.endswith("after 2 steps")


def test_in_the_lab_it_keeps_up_until_an_answer_is_entered():
    view = VIEWS["Worksheet"].make(exp := small())
    exp.train(2)
    view.refresh()
    assert view.heading.endswith("after 2 steps")
    exp.net["tanh"].size = 30
    view.refresh()
    assert "room for 20 units" in view.note
    exp.net["tanh"].size = 3
    view.refresh()
    gesture(view, "answer", "z5", "1")
    exp.train(2)
    view.refresh()
    assert (view.note, view.sheet.answers) == ("", {"z5": 1})
    assert view.heading.endswith("after 2 steps")


def test_the_diagram_has_every_unit_and_wire_and_bends_round_a_layer():
    exp = small()
    exp.net.connect("input", "sigmoid")
    drawn = default_views.view(nl.Worksheet(exp)).scene["diagram"]
    assert [unit["name"] for unit in drawn["units"]] == ["a", "b", "", "", "xor"]
    bent = {w["ends"]: not np.allclose(np.diff(w["points"], 2, axis=0), 0) for w in drawn["wires"]}
    assert (len(bent), [ends for ends in bent if bent[ends]]) == (8, [(1, 5), (2, 5)])


def test_the_picture_has_every_line(tmp_path):
    sheet = nl.Worksheet(small(), 3, blanks="new_b5")
    figures = widget_pictures.parts_of(view := default_views.view(sheet))
    words = "".join("".join(text.get_text() for each in figures for text in each.texts).split())
    for name, line in sheet.lines.items():
        assert ("".join(repr(line).split()) in words) == (name != "new_b5")
    for change, redrawn in ((sheet.next, False), (sheet.reveal, True)):
        change()
        view.refresh()
        assert (view.picture() != figures) == redrawn
    nl.picture(sheet, tmp_path / "sheet.png")
    assert (tmp_path / "sheet.png").stat().st_size > 20_000


def test_the_picture_of_a_long_sheet_has_the_start_of_each_stage():
    sheet = nl.Worksheet(experiments.chain(nl.samples.iris(), nl.Tanh(7), nl.Softmax()))
    figures = widget_pictures.parts_of(default_views.view(sheet))
    texts = [text.get_text() for figure in figures for text in figure.texts]
    worked = [name for name, line in sheet.lines.items() if line.term is not None]
    left_out = sum(int(text.split()[2]) for text in texts if text.startswith("… and"))
    assert {"Forward", "Loss", "Backward", "Gradients", "Update"} <= set(texts)
    assert sum(name in texts for name in worked) + left_out == len(worked)
    heights = [figure.bbox.height for figure in figures]
    assert sum(heights) < 3000
    assert max(heights) < 800  # Painting one takes memory in proportion.
