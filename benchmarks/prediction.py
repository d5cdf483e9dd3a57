"""`predict` beside ONNX Runtime on the table workload: one array row, and 100,000 rows.

python -m benchmarks.prediction

Each takes raw float32 rows, scales them and gives probabilities. ONNX Runtime runs nblab's export,
and also the same net written by hand with its own fused Gemm and Softmax; each with one thread and
with all, and the faster counts. A time is the median of several rounds.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import nblab as nl
from benchmarks.peers import WORKLOADS

MANY = 100_000


def by_hand(experiment, width):
    """The fastest form of the net in ONNX, with the scaling folded into the first weights."""
    prepared = experiment.prepared.preparation.inputs(np.float32([[0] * width, [1] * width]))
    arrays = [np.array(array) for array in experiment.weights.values()]
    arrays[1] += prepared[0] @ arrays[0]
    arrays[0] *= (prepared[1] - prepared[0])[:, None]
    nodes, last = [], "x"
    for k, function in enumerate(["Relu", "Relu", "Softmax"]):
        nodes.append(helper.make_node("Gemm", [last, f"w{2 * k}", f"w{2 * k + 1}"], [f"z{k}"]))
        nodes.append(helper.make_node(function, [f"z{k}"], [last := f"y{k}"]))
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", size])
        for name, size in (("x", width), (last, len(arrays[-1])))
    )
    weights = [numpy_helper.from_array(array, f"w{k}") for k, array in enumerate(arrays)]
    graph = helper.make_graph(nodes, "table", [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def runtime(model, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda rows: session.run(None, {"x": rows})[0]


def seconds(predict, rows, calls):
    rounds = []
    for _ in range(11):
        began = time.perf_counter()
        for _ in range(calls):
            predict(rows)
        rounds.append((time.perf_counter() - began) / calls)
    time.sleep(0.3)  # Threads that still spin would slow whatever is timed next.
    return statistics.median(rounds[2:])


def main():
    workload = WORKLOADS["table"]
    (x, y), (width, *hidden, _) = workload.data(), workload.sizes
    net = nl.Net(nl.Input(), *map(nl.ReLU, hidden), nl.Softmax())
    experiment = nl.Experiment(net, nl.Data(x, y.argmax(axis=1)), batch_size=workload.batch)
    experiment.train(3)
    rows = np.random.default_rng(1).standard_normal((MANY, width), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        nl.to_onnx(experiment, path := Path(folder) / "table.onnx")
        models = {"exported": path.read_bytes(), "by hand": by_hand(experiment, width)}

    def report(name, *ways):
        one = min(seconds(predict, rows[:1], 2000) for predict in ways)
        many = min(seconds(predict, rows, 3) for predict in ways)
        print(f"{name:26}{one * 1e6:10.1f} µs{many * 1e3:12.1f} ms")

    print(f"{'':26}{'one row':>13}{f'{MANY:,} rows':>15}")
    report("nblab, labels", experiment.predict)
    report("nblab, probabilities", lambda rows: experiment.predict(rows, probabilities=True))
    for name, model in models.items():
        ways = [runtime(model, threads) for threads in (1, 0)]
        expected = experiment.predict(rows, probabilities=True)
        np.testing.assert_allclose(ways[0](rows), expected, atol=1e-4)
        report(f"ONNX Runtime, {name}", *ways)


if __name__ == "__main__":
    main()
