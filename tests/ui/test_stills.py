"""Pictures and reports: in files, and in a notebook that a program has run."""

import base64
import gc
import io
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree as ET

import ipywidgets
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image

import nblab as nl
from nblab.sharing import pictures
from nblab.ui import catalogue, default_views
from nblab.ui.core import theme
from nblab.ui.core.panels import Panel
from nblab.ui.core.renderers.still import page
from nblab.ui.core.saved_pictures import montage_of
from tests.as_a_user import run_notebook
from tests.ui.panels import moons, open_widgets

NASTY = ["<script>alert(1)</script>", "--><b>'\"", "=1+1", r"$\frac{$ 日本"]


pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture(scope="module")
def nasty():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(80, 2)), columns=NASTY[:2])
    frame[NASTY[3]] = random.choice(NASTY, 80)
    net = nl.Net(nl.Input(), nl.Tanh(3, name="<script>"), nl.Softmax())
    experiment = nl.Experiment(net, nl.Data(frame, target=NASTY[3]))
    experiment.train(3)
    return experiment


def texts(widget):
    found = (text for figure in montage_of(widget).figures for text in figure.findobj(Text))
    return [text.get_text().replace("\N{NO-BREAK SPACE}", " ") for text in found]


def test_the_error_plots_picture_holds_the_history():
    experiment = moons()
    experiment.train(7)
    (axes,) = [a for f in montage_of(nl.ErrorPlot(experiment)).figures for a in f.axes]
    drawn = {line.get_color(): line.get_xydata() for line in axes.lines}
    for colour, column in ((theme.TRAINING, "error"), (theme.VALIDATION, "validation_error")):
        np.testing.assert_allclose(drawn[colour], experiment.history[column].reset_index(), 1e-6)
    assert axes.get_yscale() == "log"


def axes_of(widget):
    return [axes for figure in montage_of(widget).figures for axes in figure.axes]


def test_a_fitted_curve_lies_over_its_dots():
    x = np.linspace(0, 1, 300)
    data = nl.Data(pd.DataFrame({"x": x, "y": x**2}), target="y")
    (axes,) = axes_of(nl.Boundary(nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)))
    (curve,) = [line for line in axes.lines if line.get_color() == theme.ORANGE]
    assert curve.zorder > max(line.zorder for line in axes.lines if line is not curve)


def test_a_legend_shows_each_shape_as_it_is_drawn():
    key = [(shape, theme.BLUE, shape) for shape in ("line", "dash", "dot", "ring")]
    marks = page("", key, "", 380)[1].get_legend().legend_handles
    assert [mark.get_linestyle() for mark in marks] == ["-", "--", "None", "None"]
    assert [mark.get_markerfacecolor() for mark in marks[2:]] == [theme.BLUE, "white"]


def test_a_nets_outputs_have_the_colours_of_their_classes():
    experiment = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.iris())
    (axes,) = axes_of(nl.NetView(experiment))
    strongest = [to_hex(image.to_rgba(127)) for image in axes.images]
    assert strongest == [theme.POSITIVE] * 4 + theme.colours(3)


def test_the_explorers_picture_warns_of_a_giveaway():
    frame = nl.samples.iris().frame
    data = nl.Data(frame.assign(code=frame.species.factorize()[0]), target="species")
    assert "“code” gives away “species”" in " ".join(texts(nl.Explorer(data)))


def test_the_explorers_picture_has_the_worst_rows_in_red():
    experiment = moons()
    explorer = nl.Explorer(experiment.data)
    explorer.show_errors(experiment)
    axes = axes_of(explorer)[0]
    assert theme.RED in map(to_hex, axes.collections[-1].get_facecolors())
    assert axes.get_legend().legend_handles[-1].get_color() == theme.RED


@pytest.mark.parametrize(("share", "said"), [(0, "Validation: off"), (0.2, "Validation: on")])
def test_a_lab_says_that_it_validates_only_if_it_has_rows_for_that(share, said):
    net = nl.Net(nl.Input(), nl.Softmax())
    lab = nl.Lab(nl.Experiment(net, nl.samples.iris(), validation=share))
    assert said in " ".join(texts(lab.controls))
    assert lab.experiment.validating
    lab.close()


def test_every_view_has_a_picture_in_which_the_users_text_stays_text(nasty):
    views = [entry.make(nasty) for entry in catalogue.VIEWS.values() if entry.suits(nasty)]
    views += [
        default_views.view(nasty.net),
        default_views.view(nasty.data),
        nl.Explorer(nasty.data),
    ]
    said = []
    for view in views:
        svg = ET.fromstring(montage_of(view).svg())
        assert not [each for each in svg.iter() if each.tag.endswith(("}script", "}b"))]
        own = texts(view)
        assert not [text for text in own if "no picture" in text or "Run this cell" in text], view
        said += own
        view.close()
    assert set(NASTY[1:]) <= set(said)


def test_a_view_with_no_picture_is_read_off_the_screen():
    hidden = ipywidgets.HTML("hidden", layout={"display": "none"})
    tabs = ipywidgets.Tab([ipywidgets.HTML("behind"), ipywidgets.HTML("in <i>front</i>")])
    tabs.selected_index = 1
    table = ipywidgets.HTML("<table><tr><th>a</th></tr><tr><td>1 &lt; 2</td></tr></table>")
    said = texts(Panel(ipywidgets.IntSlider(7, description="Units"), hidden, tabs, table))
    assert set(said) - {""} == {"Units: 7", "in front", "a", "1 < 2"}
    assert "Run this cell to use it." in texts(Panel())


def test_a_picture_that_fails_says_so_and_spares_the_rest():
    class Broken(Panel):
        def picture(self):
            raise ValueError("No ink.")

    assert {"Broken has no picture. No ink.", "fine"} <= set(
        texts(Panel(Broken(), ipywidgets.HTML("fine")))
    )


def test_files_are_written_whatever_the_users_settings_and_no_widget_is_left(tmp_path):
    experiment, before = moons(), open_widgets()
    nl.picture(experiment.net, tmp_path / "net.svg")
    nl.picture(experiment, tmp_path / "plain.png", "Error")
    with rc_context({"savefig.bbox": "tight", "savefig.dpi": 10}):
        nl.picture(experiment, tmp_path / "other.PNG", "Error")
    assert ET.parse(tmp_path / "net.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "plain.png").read_bytes() == (tmp_path / "other.PNG").read_bytes()
    assert open_widgets() <= before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e, folder: nl.picture(e, folder / "a.jpg"), ".png or .svg"),
        (lambda e, folder: nl.picture(e, folder / "a.png", "Eror"), "It has .*Error"),
        (lambda e, folder: nl.picture(e.net, folder / "a.png", "Net"), "an experiment's views"),
        (lambda e, folder: nl.picture(3, folder / "a.png"), "but this is 3"),
        (lambda e, folder: nl.report(e.net, folder / "a.html"), "of an Experiment"),
    ],
)
def test_refusals(call, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        call(moons(), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_huge_table_gives_a_picture_of_bounded_size():
    montage = pictures.Montage(
        [pictures.table([["x" * 500] * 200] * 200), pictures.words("y\n" * 999)]
    )
    assert montage.width < 1200
    assert montage.height < 800


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_report_is_one_file_with_the_scores_and_no_markup_of_the_users(nasty, tmp_path):
    nl.report(nasty, tmp_path / "report.html", title=NASTY[1])
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert page.tags.isdisjoint({"script", "b", "link"})
    assert {*NASTY[:2], NASTY[3], f"{nasty.evaluate()['accuracy']:.1%}"} <= set(page.texts)
    assert nl.to_code(nasty) in page.texts
    assert len(page.links) >= 3
    for link in page.links:
        png = base64.b64decode(link.removeprefix("data:image/png;base64,"))
        assert np.asarray(Image.open(io.BytesIO(png))).std() > 5


def test_under_nbclient_an_earlier_view_gets_one_picture_for_a_whole_loop(tmp_path):
    sources = [
        (
            "import nblab as nl\nfrom nblab.ui.core import saved_pictures\n"
            "exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax()), nl.samples.iris())"
        ),
        "plot = nl.ErrorPlot(exp)\nplot",
        (
            "drawn, draw = [], saved_pictures.montage_of\n"
            "saved_pictures.montage_of = lambda widget: drawn.append(widget) or draw(widget)\n"
            "for _ in range(300):\n    exp.train(1)\nassert not drawn"
        ),
        "assert drawn == [plot]\nnl.picture(plot, 'now.png')",
        "nl.Tanh(3)",
    ]
    path = tmp_path / "run.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path
    )
    run_notebook(path, tmp_path, sys.executable)
    cells = nbformat.read(path, 4).cells
    live, _, still = cells[1].outputs
    assert "application/vnd.jupyter.widget-view+json" in live.data
    assert base64.b64decode(still.data["image/png"]) == (tmp_path / "now.png").read_bytes()
    assert "image/png" in cells[-1].outputs[-1].data


def test_a_report_and_the_doctor_name_a_giveaway(tmp_path):
    frame = nl.samples.iris().frame
    frame = frame.assign(code=frame.species.factorize()[0])
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.Data(frame, target="species"))
    exp.train(300)
    nl.report(exp, tmp_path / "report.html")
    texts = Page((tmp_path / "report.html").read_text("utf-8")).texts
    majority = nl.baselines(exp, models="majority").accuracy["majority"]
    assert texts[texts.index("validation, by the baseline “majority”") + 1] == f"{majority:.1%}"
    assert "loss" in texts
    for said in (" ".join(texts), nl.Doctor(exp).diagnosis.explanation):
        assert "“code” gives away “species”" in said


def test_a_report_of_a_map_names_no_loss(tmp_path):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.SOM((2, 2))), nl.Data(np.eye(4)))
    nl.report(exp, tmp_path / "report.html")
    assert "loss" not in Page((tmp_path / "report.html").read_text("utf-8")).texts


def charts(count):
    return [pictures.chart(f"Chart {number}", {"a": "red"})[0] for number in range(count)]


def test_a_montage_has_each_figure_as_matplotlib_saves_it():
    montage = np.asarray(Image.open(io.BytesIO(pictures.Montage(charts(4)).png())))
    last, file = charts(4)[-1], io.BytesIO()
    last.savefig(file, format="png", dpi=144)
    alone = np.asarray(Image.open(file))
    np.testing.assert_array_equal(montage[-18 - len(alone) : -18, 18 : 18 + alone.shape[1]], alone)
    assert (montage[-18 - len(alone) :, 18 + alone.shape[1] :] == 255).all()


def test_the_figures_of_a_montage_keep_no_pixels():
    montage = pictures.Montage(pictures.words("line\n" * 3, "Title") for _ in range(20))
    montage.png()
    held = [each for figure in montage.figures for each in gc.get_referents(vars(figure.texts[0]))]
    renderers = [each for each in held if isinstance(each, RendererAgg)]
    assert sum(each.buffer_rgba().nbytes for each in renderers) < 1000
