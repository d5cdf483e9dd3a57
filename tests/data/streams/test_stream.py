"""Every kind of source gives each training row once an epoch, prepared as `Data` would."""

import itertools
import threading
from collections import deque

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.data.streams import block_reader, generators, stream_split
from tests.data.preparing import SOFTMAX, mixed

ROWS = 3000
X = np.column_stack([np.arange(ROWS), np.arange(ROWS) % 7]).astype(np.float32)
Y = np.repeat([0, 1, 2], ROWS // 3)
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(y=np.array(["p", "q", "r"])[Y])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_CELLS", 1500)
    monkeypatch.setattr(generators, "_CHUNK_CELLS", 1000)
    monkeypatch.setattr(stream_split, "MOST_SAMPLE_ROWS", 200)


def one_buffer():
    row = np.zeros(2)
    for x, y in zip(X, Y, strict=True):
        row[:] = x
        yield row, y


def saved(folder, order="C"):
    np.save(folder / "x.npy", np.asarray(X, order=order))
    np.save(folder / "y.npy", Y)
    return folder / "x.npy", folder / "y.npy"


def parquet(folder):
    FRAME[:1700].to_parquet(folder / "0.parquet")
    FRAME[1700:].to_parquet(folder / "1.parquet", row_group_size=500)
    return folder


SOURCES = {
    "arrays": lambda _, **k: nl.Stream(X, Y, **k),
    "npy": lambda folder, **k: nl.Stream(*saved(folder), **k),
    "npy by column": lambda folder, **k: nl.Stream(*saved(folder, "F"), **k),
    "memmap": lambda folder, **k: nl.Stream(*(np.load(p, "r") for p in saved(folder)), **k),
    "parquet": lambda folder, **k: nl.Stream(parquet(folder), target="y", **k),
    "rows": lambda _, **k: nl.Stream(one_buffer, **k),
    "batches": lambda _, **k: nl.Stream(zip(np.split(X, 30), np.split(Y, 30), strict=True), **k),
    "loader": lambda _, **k: nl.Stream(
        deque(map(list, zip(np.split(X, 6), np.split(Y, 6), strict=True))), **k
    ),
    "text": lambda _, **k: nl.Stream(lambda: zip(X, FRAME["y"], strict=True), **k),
    "one-hot": lambda _, **k: nl.Stream(lambda: zip(X, np.eye(3)[Y], strict=True), **k),
    "dicts": lambda _, **k: nl.Stream(lambda: iter(FRAME.to_dict("records")), target="y", **k),
}


def epoch(prepared, seed=0, number=0, start=0, batch_size=16, shuffle=True):
    blocks = list(prepared.train.blocks(seed, number, start, batch_size, shuffle))
    assert all(len(block) % batch_size == 0 for block in blocks[:-1])
    assert all(b.x.dtype == np.float32 and b.x.flags.c_contiguous and len(b) for b in blocks)
    return [np.concatenate([getattr(b, part) for b in blocks]) for part in ("x", "y", "index")]


@pytest.mark.parametrize("source", SOURCES)
def test_every_row_comes_once_with_its_own_target_and_well_mixed(source, tmp_path):
    prepared = SOURCES[source](tmp_path, scale=None).reload().prepare(0.05, **SOFTMAX)
    x, y, index = epoch(prepared)
    held = prepared.validation
    assert sorted([*index, *held.index]) == list(range(ROWS))
    assert (prepared.train.rows, len(held)) == (len(index), pytest.approx(150, abs=3))
    np.testing.assert_array_equal(np.vstack([x, held.x]), X[[*index, *held.index]])
    np.testing.assert_array_equal(np.vstack([y, held.y]).argmax(1), Y[[*index, *held.index]])
    # The source is sorted by class.
    assert y[:2800].reshape(-1, 100, 3).mean(axis=1).min() > 0.15


def test_the_order_depends_on_seed_and_epoch_alone():
    first, second = (nl.Stream(X, Y).prepare() for _ in range(2))
    order = epoch(first, 1, 2)[2].tolist()
    assert epoch(second, 1, 3)[2].tolist() != order != epoch(second, 2, 2)[2].tolist()
    assert epoch(second, 1, 2, batch_size=7)[2].tolist() == order
    assert epoch(first, shuffle=False)[2].tolist() == sorted(order)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(start=st.integers(0, 1900), batch_size=st.integers(1, 900), seen=st.booleans())
def test_an_epoch_can_be_taken_up_at_any_row(start, batch_size, seen):
    stream = nl.Stream(X, Y) | nl.Filter(columns="x1", low=2) | nl.Noise()
    prepared = stream.prepare()
    whole = epoch(prepared)
    rest = epoch(prepared if seen else stream.prepare(), start=start, batch_size=batch_size)
    assert prepared.train.rows is None
    assert X[whole[2], 1].min() == 2
    for ours, expected in zip(rest, whole, strict=True):
        np.testing.assert_array_equal(ours, expected[start:])


def test_the_chain_is_fitted_on_training_rows_from_all_over_the_source():
    x = X.copy()
    stream = nl.Stream(x, Y)
    first = stream.prepare()
    assert epoch(first)[0][:, 0].mean() == pytest.approx(0, abs=0.02)
    assert epoch(first)[0][:, 0].std() == pytest.approx(1, abs=0.02)
    assert "Validation uses 200 rows rather than 600" in first.notes[0]
    x[first.validation.index] = 1e6
    np.testing.assert_array_equal(epoch(stream.prepare())[0], epoch(first)[0])


@pytest.mark.parametrize("seed", range(5))
def test_a_class_with_one_row_gets_an_output_and_is_trained_on(seed):
    y = Y[:300].copy()
    y[[101, 299]] = 7, 9
    prepared = nl.Stream(X[:300], y).prepare(0.6, seed, **SOFTMAX)
    assert prepared.preparation.classes.tolist() == [0, 7, 9]
    assert epoch(prepared)[1].sum(axis=0)[1:].tolist() == [1, 1]


def test_a_parquet_table_is_prepared_like_the_same_table_in_memory(tmp_path):
    frame = mixed().assign(id=[f"r{row}" for row in range(120)], flag=np.arange(120) % 2 == 0)
    frame.loc[:50, "colour"] = None
    frame.to_parquet(tmp_path / "rows.parquet")
    chunked = nl.Stream(lambda: (frame[r : r + 20] for r in range(0, 120, 20)), target="y")
    expected = (nl.Data(frame, target="y") | nl.Log()).prepare(0).train
    for stream in (nl.Stream(tmp_path / "rows.parquet", target="y"), chunked):
        x, y, _ = epoch((stream | nl.Log()).prepare(0), shuffle=False)
        np.testing.assert_allclose(x, expected.x, atol=1e-6)
        np.testing.assert_allclose(y, expected.y, atol=1e-6)


def test_rows_with_no_target_are_counted_over_the_whole_stream():
    y = np.where(np.arange(ROWS) % 10 == 0, np.nan, X[:, 0])
    with pytest.warns(UserWarning, match="300 of 3,000 rows") as caught:
        prepared = nl.Stream(X, y).prepare()
    assert len(caught) == 1
    assert prepared.train.rows == len(epoch(prepared)[0]) == 2700 - len(prepared.validation)


def test_a_bad_value_is_refused_with_its_row_in_the_source():
    x = X.copy()
    prepared = nl.Stream(x, Y).prepare(0)
    x[2345, 1] = np.inf
    with pytest.raises(ValueError, match="'x1' holds inf in row 2,345"):
        epoch(prepared)
    x[:] = np.where(X[:, :1] > 2000, np.inf, X)
    with pytest.raises(ValueError, match=r"'x0' holds inf in row 2,0\d\d"):
        nl.Stream(x, Y).prepare(0)


def test_the_next_block_is_read_while_this_one_is_in_use_and_closing_ends_the_thread():
    prepared = nl.Stream(X, Y).prepare(0)
    store, reads = prepared.train._store, threading.Semaphore(0)
    read = store.read
    store.read = lambda positions: (reads.release(), read(positions))[1]
    threads = threading.active_count()
    blocks = prepared.train.blocks(0, 0, 0, 1, True)
    next(blocks)
    assert [reads.acquire(timeout=10) for _ in range(2)] == [True, True]
    blocks.close()
    assert not reads.acquire(blocking=False)
    assert threading.active_count() == threads


def test_dropping_the_blocks_waits_for_no_thread():
    prepared, may_read, reads = nl.Stream(X, Y).prepare(0), threading.Semaphore(1), []
    store, before = prepared.train._store, set(threading.enumerate())
    read = store.read
    store.read = lambda positions: (reads.append(may_read.acquire(timeout=5)), read(positions))[1]
    blocks = prepared.train.blocks(0, 0, 0, 1, True)
    next(blocks)
    (reader,) = set(threading.enumerate()) - before
    del blocks
    may_read.release()
    reader.join(30)
    assert (reads, reader.is_alive()) == ([True, True], False)


def counting():
    return (([row, 0], row % 2) for row in itertools.count())


@pytest.mark.parametrize("source", [counting, counting()])
def test_an_endless_generator_gives_new_rows_each_epoch(source):
    prepared = nl.Stream(source, rows=1000, scale=None).prepare(0.1, **SOFTMAX)
    first, second = (set(epoch(prepared, number=n)[0][:, 0]) for n in (0, 1))
    assert len(first | second | set(prepared.validation.x[:, 0])) == 2100


def test_an_endless_generator_function_can_be_replayed():
    prepared = nl.Stream(counting, rows=2000).prepare(**SOFTMAX)
    first = epoch(prepared, number=1)[0]
    epoch(prepared, number=2)
    np.testing.assert_array_equal(epoch(prepared, number=1, start=500)[0], first[500:])


def test_changes_to_a_private_memory_map_are_not_lost(tmp_path):
    x = np.load(saved(tmp_path)[0], "c")
    x[:, 1] = 42
    assert (epoch(nl.Stream(x, Y, scale=None).prepare())[0][:, 1] == 42).all()
    assert (x[:, 1] == 42).all()


def test_a_stream_validates_data_in_memory_and_says_when_it_is_sampled():
    with pytest.warns(UserWarning, match="Only 200 of the stream's 3,000 rows"):
        held = nl.Data(X, Y).prepare(nl.Stream(X, Y), **SOFTMAX).validation
    assert held.y.sum(axis=0) == pytest.approx(200 / 3, abs=2)


def test_code_makes_the_same_stream(tmp_path):
    stream = nl.Stream(parquet(tmp_path), target="y", inputs=["b"]) | nl.Normalizer(-1)
    np.testing.assert_array_equal(
        epoch(eval(stream.code()).prepare())[0], epoch(stream.prepare())[0]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: nl.Stream(X, Y[1:]), "3,000 rows but y has 2,999"),
        (lambda _: nl.Stream(X[:0]), "no rows"),
        (lambda _: nl.Stream(iter([])), "no rows"),
        (lambda _: nl.Stream(FRAME), "use nl.Data"),
        (lambda _: nl.Stream(X, target=1), "holds arrays"),
        (lambda _: nl.Stream(X, rows=5), "never ends"),
        (lambda _: nl.Stream(X) | nl.Windows(2), "Stream.windows"),
        (lambda _: nl.Stream(X, Y) | nl.Balance(), "Balance needs all"),
        (lambda _: nl.Stream(iter([X, X[:, :1]])), "began with 2 columns"),
        (lambda _: nl.Stream(one_buffer, rows=2900).prepare().train.blocks(0, 0, 0, 1, 1), "did"),
        (lambda folder: nl.Stream(folder / "rows.csv"), "not there"),
        (nl.Stream, "cannot find"),
        (lambda folder: nl.Stream(parquet(folder), target="z"), "names the column 'z'"),
    ],
)
def test_refusals_name_the_cause(make, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        list(make(tmp_path))


def test_files_cut_short_are_refused(tmp_path):
    for path in (saved(tmp_path)[0], parquet(tmp_path) / "0.parquet"):
        path.write_bytes(path.read_bytes()[:-100])
        with pytest.raises(ValueError, match=path.name):
            nl.Stream(path).prepare()


def test_a_generators_images_keep_their_shape_for_prediction():
    prepared = nl.Stream(lambda: ((np.full((2, 3), y), y) for y in Y), scale=None).prepare()
    assert prepared.preparation.inputs(np.ones((2, 3))).tolist() == [[1] * 6]
