"""Files that are damaged, too large, too new or altered."""

import ast
import copy
import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from tests.sharing.cases import eventful


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    nl.save(eventful(), path := tmp_path_factory.mktemp("files") / "good.nblab")
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("nblab.json")), members


def written(beside, document, members):
    path = beside.with_name("bad.nblab")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("nblab.json", document if type(document) is str else json.dumps(document))
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def altered(good, place, value):
    document, members = members_of(good)
    *way, last = place
    at = document
    for key in way:
        at = at[key]
    at[last] = value
    return written(good, document, members)


def places_in(value, way=()):
    if way:
        yield way
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*way, key))


RUN = ("content", "state", "numbers", "run")
RECIPE = ("content", "state", "recipe")


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (("version",), 99, "version 99, which is newer"),
        ((*RUN, "row"), 10**9, "does not fit"),
        ((*RUN, "batch_start"), -8, "batch_start"),
        ((*RUN, "recorded"), 0, "does not fit"),
        ((*RUN, "recorded"), 10**6, "does not fit"),
        ((*RECIPE, "settings", "batch_size"), 0, "batch_size"),
        ((*RECIPE, "optimizer", "class"), "Sophia", "needs a 'Sophia'"),
        ((*RECIPE, "optimizer", "class"), "Lab", "needs a 'Lab'"),
        ((*RECIPE, "net", "layers", 1, 1, "options", "size"), 10**5, "The weights"),
        (("shared", 0, "row_shape"), {"$": "tuple", "items": [900, 900]}, None),
        (("content", "journal", "entries", 0, "change", "verb"), "__init__", "not a change"),
        (("content", "drawing"), {"$": "import", "module": "this"}, "no such thing"),
        (("content", "drawing"), {"$": "numpy", "name": "load"}, "no element-wise"),
    ],
)
def test_an_altered_file_is_refused_by_name(good, place, value, words):
    if words is None:  # This shape belongs to columns that the chain does not keep.
        nl.load(altered(good, place, value)).train(1)
        return
    with pytest.raises(ValueError, match=f"Cannot load bad.nblab: .*{words}"):
        nl.load(altered(good, place, value))


def test_a_shape_that_is_larger_than_its_columns_is_refused(tmp_path):
    images = np.random.default_rng(0).random((9, 4, 4))
    exp = nl.Experiment(
        nl.Net(nl.Input(), nl.MaxPool(), nl.Flatten()), nl.Data(images, images[:, 0])
    )
    nl.save(exp, tmp_path / "a.nblab", data=False)
    place = ("content", "state", "preparation", "layout", "row_shape", "items")
    with pytest.raises(ValueError, match="do not make the shape"):
        nl.load(altered(tmp_path / "a.nblab", place, [400, 400]))


def test_a_cut_or_flipped_file_is_refused_or_is_the_same(good):
    content, path, weights = good.read_bytes(), good.with_name("bad.nblab"), nl.load(good).weights
    for place in range(0, len(content), len(content) // 40):
        path.write_bytes(content[:place])
        with pytest.raises(ValueError, match="Cannot load bad.nblab"):
            nl.load(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            np.testing.assert_equal(dict(nl.load(path).weights), dict(weights))
        except ValueError as refusal:
            assert "Cannot load bad.nblab" in str(refusal)  # noqa: PT017


def test_a_small_file_cannot_ask_for_much(good):
    document, members = members_of(good)
    with pytest.raises(ValueError, match="unpacks to"):
        nl.load(written(good, document, members | {"filler": bytes(40_000_000)}))
    with pytest.raises(ValueError, match="damaged"):
        nl.load(written(good, "[" * 100_000, {}))
    for description, shape in (("<f4", (10**9, 100)), ("|O", (0,))):
        header = {"descr": description, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(array := io.BytesIO(), header)
        with pytest.raises(ValueError, match="does not hold the array"):
            nl.load(written(good, document, members | {"arrays/0.npy": array.getvalue()}))


INJECTED = "'\"\nmarker()\n#"
ODD = [None, True, -1, 0, 3, 10**7, 10**30, 0.5, "", INJECTED, [], [INJECTED], {}, {INJECTED: 1}]


@settings(max_examples=150, deadline=None)
@given(st.data())
@pytest.mark.filterwarnings("ignore")
def test_any_one_wrong_value_is_refused_or_harmless(good, data):
    place = data.draw(st.sampled_from(list(places_in(members_of(good)[0]))))
    path = altered(good, place, copy.deepcopy(data.draw(st.sampled_from(ODD))))
    try:
        exp = nl.load(path)
        code = nl.to_code(exp)
        assert "marker" not in {getattr(node, "id", None) for node in ast.walk(ast.parse(code))}
        exp.train(1)
    except ValueError:
        return
    assert all(np.isfinite(array).all() for array in exp.weights.values())
