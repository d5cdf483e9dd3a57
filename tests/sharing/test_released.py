"""What was saved with a released nblab opens, whole. tests/sharing/released has those files."""

import json
import pkgutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import nblab as nl
from nblab.options import Part
from nblab.sharing.format import schema
from tests.sharing.released import make, make_curves

BUNDLE = Path(__file__).with_name("released") / "version-1.zip"
with zipfile.ZipFile(BUNDLE) as bundle:
    EXPECTED = json.loads(bundle.read("expected.json"))
RUNS = [name for name in EXPECTED if name.endswith(".nblab")]
BROUGHT = {"without-table.nblab": make.classes, "without-stream.nblab": make.stream}
PINNED = {"changes-eventful", "columns-essays", "splits-resorted", "splits-switch"}
"""Those whose layers may have had a single input, and so are told to draw as they did."""
NEW_TAGS = {
    "Branch",
    "Calendar",
    "Split",
    "Version1Split",
    "LearnedRows",
    "Fingerprints",
    "OutOfFold",
}
pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("own_parts"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with zipfile.ZipFile(BUNDLE) as bundle:
        bundle.extractall(folder := tmp_path_factory.mktemp("released"))
    return folder


def opened(folder, name):
    return nl.load(folder / name, trust=True, data=BROUGHT.get(name, lambda: None)())


def assert_as_released(exp, name):
    """Whatever is computed afresh is only close, since the files were made on one processor."""
    found, expected = json.loads(json.dumps(make.found_in(exp))), EXPECTED[name]
    assert found.keys() == expected.keys()
    if name.removesuffix(".nblab") in PINNED:
        assert "init='classic'" in found["net"]
        found["net"] = found["net"].replace(", init='classic'", "")
    for exact in found.keys() & {"weights", "history", "net", "trained", "held_out"}:
        np.testing.assert_equal(found[exact], expected[exact], exact)
    if isinstance(exp.data, nl.World):  # A rounding can change a whole episode.
        return
    for rows, scores in expected["scores"].items():
        released = {name: found["scores"][rows][name] for name in scores}
        assert released == pytest.approx(scores, 1e-3, 1e-4, nan_ok=True), rows
    if (predicted := np.array(expected.get("predicted", []))).dtype.kind == "f":
        np.testing.assert_allclose(found.get("predicted", []), predicted, 1e-3, 1e-4)
    else:
        assert found["predicted"] == expected["predicted"]
    np.testing.assert_allclose(found["later_history"], expected["later_history"], 1e-2, 1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_file_has_the_same_weights_rows_and_scores_and_trains_on(folder, name):
    assert_as_released(opened(folder, name), name)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_file_can_be_saved_again_and_rewound(folder, name, tmp_path):
    nl.save(opened(folder, name), tmp_path / name, data="always")
    exp = opened(tmp_path, name) if "stream" in name else nl.load(tmp_path / name, trust=True)
    if not isinstance(exp.data, nl.World):
        exp.rewind(exp.epoch - 1)  # This is refused unless the replay gives the recorded error.
        exp.rewind(exp.furthest)
    assert_as_released(exp, name)


def test_nets_parts_and_a_half_built_net_open(folder):
    assert repr(nl.load(folder / "net.nblab")) == "Net(Input(2), Tanh(3), Softmax(2))"
    for file in folder.glob("part-*"):
        assert repr(nl.load(file)) == f"{file.stem.removeprefix('part-')}()"
    exp = nl.load(folder / "half-built.nblab")
    exp.net.connect("tanh", "linear")
    exp.train(1)
    assert exp.epoch == 5


@pytest.mark.parametrize("name", ["search", "search_in_a_world"])
def test_a_released_search_goes_on_without_training_again(folder, name):
    files = {file: file.read_bytes() for file in (folder / name).iterdir()}
    (search := getattr(make, name)(folder / name)).train(3)
    assert search.results[search.score].tolist() == EXPECTED[name]
    assert {file: file.read_bytes() for file in (folder / name).iterdir()} == files


@pytest.fixture
def curves(tmp_path):
    with zipfile.ZipFile(BUNDLE.with_name("version-1-curves.zip")) as bundle:
        bundle.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["one-input", "one-column", "named", "widened"])
def test_a_released_run_with_a_single_input_replays_from_its_start(curves, name):
    nl.save(nl.load(curves / f"{name}.nblab"), curves / "again.nblab")
    exp = nl.load(curves / "again.nblab")
    weights, errors = dict(exp.weights), exp.history["error"].to_numpy()
    for epoch in (1, 3, 5, 7, len(errors)):
        exp.rewind(epoch)
        np.testing.assert_allclose(exp.history["error"], errors[:epoch], 1e-5)
    for array, values in weights.items():
        np.testing.assert_allclose(exp.weights[array], values, atol=1e-5)


def test_a_released_search_on_a_single_input_is_taken_up_only_if_it_is_drawn_alike(curves):
    def scores(folder, init=None):
        (search := make_curves.search(folder, init)).train(3)
        return search.results[search.score].tolist()

    released, files = json.loads((curves / "search.json").read_text()), {*curves.glob("search/*")}
    assert scores(curves / "search", "classic") == released
    assert {*curves.glob("search/*")} == files
    assert scores(curves / "search") == scores(None) != released


def tagged_in(value):
    if isinstance(value, dict) and "$" in value:
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tagged_in(item)


def test_the_released_files_cover_every_tag_and_part(folder):
    files = [*folder.glob("*.nblab"), *folder.glob("search/*.run")]
    values = [v for file in files for v in tagged_in(json.loads(np.load(file)["nblab.json"]))]
    assert schema.FIELDS.keys() - {value["$"] for value in values} == NEW_TAGS
    parts = {str(value["class"]) for value in values if value["$"] == "part"}
    on_arrays = {name for name in schema.PARTS if issubclass(schema.part_class(name), nl.Module)}
    later = {"AdamW", "Add", "GELU", "Losses", "SequenceScale", "Tokens", "TransformerBlock"}
    assert schema.PARTS.keys() - parts == {"Monitor", *later, *on_arrays}


def test_the_schema_has_every_part_with_just_its_options():
    for name, options in schema.PARTS.items():
        assert set(options.split()) == set(schema.part_class(name).options), name
    for name in nl.__all__:
        pkgutil.resolve_name(f"nblab:{name}")
    ours = {name for name, kind in Part.registry.items() if kind.__module__.startswith("nblab.")}
    ours = {name for name in ours if name in vars(sys.modules[Part.registry[name].__module__])}
    assert ours - schema.PARTS.keys() == set()


def test_own_code_names_nblab_only_by_its_public_names(folder, tmp_path):
    nl.save(opened(folder, "changes-own-code.nblab"), tmp_path / "a.nblab")
    shared = json.loads(np.load(tmp_path / "a.nblab")["nblab.json"])["shared"]
    assert not [each for each in shared if each.get("module", "").startswith("nblab.")]
