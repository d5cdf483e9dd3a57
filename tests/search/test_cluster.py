"""A real scheduler and two worker processes, all on loopback."""

import gc
import os
import shlex
import signal
import threading

import pytest

import nblab as nl
from nblab import cli
from nblab.search.executors import dask_executor, dask_worker
from tests.as_a_user import penguins_in
from tests.search.comparing import assert_same_population, epochs_done
from tests.training.making import FOREVER, assert_same_run, classification, python, regression

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    where["local_directory"] = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **where) as place,
        distributed.Client(place, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def short_tasks(monkeypatch):
    monkeypatch.setattr(dask_executor, "TASK_SECONDS", 0.02)


@pytest.fixture
def deliveries(client, monkeypatch):
    """The workers that rows have been sent to, once for each time."""
    sent, run = [], client.run

    def noted(function, *given, **named):
        sent.extend(named["workers"] if function is dask_worker.receive else ())
        return run(function, *given, **named)

    monkeypatch.setattr(client, "run", noted)
    return sent


def both(client, exp, *given, **named):
    return (nl.Population(exp, *given, executor=each, **named) for each in (client, None))


def test_results_equal_the_local_ones_and_rows_go_once_to_each_worker(client, deliveries):
    exp = regression(4000, batch_size=50, optimizer=nl.SGD())
    exp.use(nl.EarlyStopping(5))
    vary = {"learning_rate": [0.01, 0.1, 1e6], "hidden": [3, (6, 4)]}
    remote, local = both(client, exp, vary, folds=3)
    for population in (remote, local):
        population.evolve(20, every=5)
    assert_same_population(remote, local)
    assert "diverged" in set(remote.results["status"])
    assert sorted(deliveries) == sorted(client.nthreads())
    run, start = remote._roster.members[0].runs[0], remote._roster.roots[0][0]
    assert (
        len(remote._scheduler._executor._shared.pack(run, start))
        < 8000
        < start.prepared.train.x.nbytes
    )

    search = remote._scheduler._executor._search
    assert all(client.run(lambda: search in dask_worker._searches).values())
    del remote, population
    gc.collect()
    assert not any(client.run(lambda: search in dask_worker._searches).values())


def test_everything_listens_on_loopback_only(client):
    import psutil

    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.full
def test_the_members_of_a_killed_worker_are_redone(client, deliveries):
    remote, local = both(client, classification(), seeds=8)
    victim = next(iter(client.run(os.getpid).values()))
    killed_at = []

    def kill_once(event):
        if event == "progress" and remote.epoch and not killed_at:
            os.kill(victim, signal.SIGKILL)
            killed_at.append(remote.progress)

    remote.observe(kill_once)
    remote.start(20_000)
    assert remote.wait(120)
    assert killed_at[0] < 1
    assert remote.status == "Reached epoch 20,000."
    client.wait_for_workers(2, timeout=120)  # Its nanny starts another, which has no rows yet.
    remote.train(5000)
    local.train(25_000)
    assert_same_population(remote, local)
    assert victim not in client.run(os.getpid).values()
    assert len(deliveries) == len(set(deliveries)) == 3


def test_a_worker_that_has_lost_the_rows_gets_them_again(client):
    remote, local = both(client, regression(), seeds=4)
    remote.train(2)
    client.run(dask_worker.forget, remote._scheduler._executor._search)
    remote.train(2)
    local.train(4)
    assert_same_population(remote, local)


def test_an_interrupted_search_resumes(client, tmp_path):
    first = nl.Population(regression(), seeds=6, executor=client, folder=tmp_path)
    first.observe(lambda e: e == "progress" and first.epoch and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        first.train(FOREVER)
    goal = first.results["epoch"].max() + 10
    resumed = nl.Population(regression(), seeds=6, executor=client, folder=tmp_path)
    begun_with, work = [], resumed._scheduler._executor.work
    resumed._scheduler._executor.work = lambda *given: (
        begun_with.append(epochs_done(resumed)) or work(*given)
    )
    resumed.train(goal)
    assert begun_with == [epochs_done(first)]
    local = nl.Population(regression(), seeds=6)
    local.train(goal)
    assert_same_population(resumed, local)


@pytest.mark.full
def test_blocks_from_a_notebook_or_a_file_beside_it_reach_the_workers(client, tmp_path):
    (tmp_path / "beside.py").write_text(
        "import nblab as nl\n"
        "class Bent(nl.Layer):\n"
        "    bend = nl.Option(0.5)\n"
        "    def value(x, bend):\n"
        "        return x / (1 + bend * x * x)\n"
    )
    script = f"""
        import sys
        sys.path.append({str(tmp_path)!r})
        import nblab as nl, beside, distributed
        from tests.search.comparing import assert_same_population

        class Plain(nl.Optimizer):
            def update(gradient, learning_rate):
                return -learning_rate * gradient

        class Cooling(nl.CompiledMonitor):
            def rule(self, run):
                run.learning_rate *= 0.99

        class Counting(nl.Monitor):
            def attached(self, exp):
                super().attached(exp)
                self.seen = 0

            def on_epoch(self, exp):
                self.seen += 1

        net = nl.Net(nl.Input(), beside.Bent(4), nl.Softmax())
        data = nl.samples.moons() | nl.Apply(lambda x: x**3, only="inputs")
        exp = nl.Experiment(net, data, optimizer=Plain(0.1))
        exp.use(Cooling()), exp.use(Counting())
        exp.macro(lambda exp: exp.add_noise(0.01), every=2)
        with distributed.Client({client.scheduler.address!r}) as client:
            vary = {{"bent.bend": [0.1, 0.9]}}
            both = [nl.Population(exp, vary, seeds=2, executor=e) for e in (client, None)]
            for population in both:
                population.evolve(6, every=2)
        assert_same_population(*both)
        best = both[0].best
        assert (type(best.optimizer), best.plugins[1].seen) == (Plain, 6)
    """
    python(script)


def test_what_cannot_be_sent_is_refused_at_once(client):
    exp, lock = regression(), threading.Lock()
    exp.macro(lambda exp: lock.locked())
    with pytest.raises(ValueError, match="cannot be sent to a cluster"):
        nl.Population(exp, executor=client)


def test_the_command_uses_a_scheduler(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    penguins_in(tmp_path)
    line = "search penguins.csv --target species --seeds 3 --epochs 5 --save"
    with distributed.get_task_stream(client) as stream:
        for rest in (f"far.nblab --scheduler {client.scheduler.address}", "near.nblab"):
            with pytest.raises(SystemExit, match="0"):
                cli.main(shlex.split(f"{line} {rest}"))
    assert stream.data
    assert_same_run(nl.load("far.nblab"), nl.load("near.nblab"))
