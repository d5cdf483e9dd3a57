"""A search's runs on disk, so that running it again picks up what was done.

Runs are repeatable, so the folder is only a cache of their results: each file is one run at one
epoch. Any program that trains, drops and clones members resumes by being run again.
"""

import hashlib
import json
import os
import re
import threading
import time
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from nblab import atomic
from nblab.data.preparation.pipeline import Prepared
from nblab.data.tables.rows import Rows
from nblab.nets.flat import FlatNet
from nblab.nets.net import Net
from nblab.nets.plan import Plan
from nblab.nets.shape_inference import ShapeInference
from nblab.options import Part
from nblab.search.executors.thread_executor import Job
from nblab.search.members import Run
from nblab.search.shared_references import shared_by, with_rows, without_rows
from nblab.sharing import definitions
from nblab.sharing.format import archive, checksums, migrations
from nblab.sharing.format.decoder import Decoder
from nblab.sharing.format.encoder import Encoder, tagged
from nblab.training.data_binding import ends_of
from nblab.training.engine.initialization import spread_layers
from nblab.training.experiment import Experiment
from nblab.training.reuse import InitialState

LABEL = "search.json"
SECONDS_BETWEEN_SAVES = 10.0
_RUN = re.compile(r"([0-9a-f]{20})-(\d+)(-done)?\.run")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _same_split(a: Prepared, b: Prepared) -> bool:
    def index(rows: Any) -> Any:
        return rows.index if isinstance(rows, Rows) else ()

    pairs = (a.train, b.train), (a.validation, b.validation)
    return all(np.array_equal(index(first), index(second)) for first, second in pairs)


def _spread_in(start: InitialState) -> list[str]:
    """The names of the layers whose units start spread over a single input."""
    flat = FlatNet(start.config.net)
    try:
        plan = Plan(ShapeInference(flat, ends_of(flat, start.prepared.preparation)[0]))
    except ValueError:  # Its run will fail, and say why.
        return []
    return [str(layer.name) for layer in spread_layers(plan)]


class _FingerprintEncoder(Encoder):
    """Writes all that results depend on and nothing else, and lists the code that it meets."""

    def __init__(self) -> None:
        super().__init__(Path.cwd())
        self.code: list[Any] = []
        self._digests: dict[int, tuple[str, Any]] = {}

    def digest(self, thing: Any) -> str:
        if id(thing) not in self._digests:
            self._digests[id(thing)] = _digest(self.encode(thing)), thing
        return self._digests[id(thing)][0]

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind == "O":
            return self.encode(array.tolist())
        return array.shape, hashlib.sha256(array.tobytes()).hexdigest()

    def _part(self, part: Part) -> Any:
        return migrations.as_in_version_1(super()._part(part))

    def _net(self, net: Net) -> Any:
        return super()._net(net) | {"drawing": None}

    def _data(self, data: Any) -> Any:
        facts = {name: getattr(data, name, None) for name in checksums.FACTS}
        return super()._data(data) | facts | {"source": None}

    def _code(self, thing: Any) -> Any:
        """Its source, and the numbers and the code that it takes from around it."""
        name = getattr(thing, "__qualname__", type(thing).__qualname__)
        if any(thing is each for each in self.code):
            return name
        self.code.append(thing)
        if definitions.import_path(thing):
            return name
        try:
            found = definitions.definition_of(thing)
        except ValueError:
            return name
        kinds = int | float | str | np.ndarray
        used = {n: v for n, v in found.names.items() if isinstance(v, kinds) or callable(v)}
        return found.source, self.encode(used)


class _RunEncoder(Encoder):
    def __init__(self, folder: Path, shared: dict[str, Any]) -> None:
        super().__init__(folder, lambda data: data)
        self._names = {id(thing): name for name, thing in shared.items()}

    def encode(self, value: Any) -> Any:
        name = self._names.get(id(value))
        return super().encode(value) if name is None else tagged("given", name=name)

    def _code(self, thing: Any) -> Any:
        if definitions.is_numpy_function(thing):
            return super()._code(thing)
        raise ValueError(f"{thing!r:.80} is not among what the search began with.")


class _RunDecoder(Decoder):
    given: dict[str, Any]

    def decode(self, value: Any) -> Any:
        if isinstance(value, dict) and value.get("$") == "given":
            return self.given[value["name"]]
        return super().decode(value)


class SearchFolder:
    """Its files hold no code. They refer to the user's classes and functions by name."""

    def __init__(self, path: Any, roots: list[list[InitialState]]) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(f'A search\'s folder is a path such as "search", not {path!r:.80}.')
        self.path = Path(path).expanduser().absolute()
        encoder = _FingerprintEncoder()
        configs = [folds[0].config for folds in roots]
        aspects: dict[str, list[Any]] = {
            "data": [[*config.sources.values()] for config in configs],
            "nets": [[folds[0].config.net, folds[0].weights] for folds in roots],
            "settings": [[r.optimizer, r.loss, r.settings] for r in configs],
            "plugins": [folds[0].plugins for folds in roots],
            "seed": [[configs[0].seed, configs[0].data_seed]],
        }
        label = {
            aspect: _digest([list(map(encoder.digest, each)) for each in things])
            for aspect, things in aspects.items()
        }
        self._claim(label)
        self._search, self._code = _digest(label), encoder.code
        self._files: dict[str, dict[int, Path]] = defaultdict(dict)
        for file in self.path.iterdir():
            if found := _RUN.fullmatch(file.name):
                self._files[found[1]][int(found[2])] = file
        self._spread: dict[int, list[str]] = {}
        self._unsaved: dict[Job, float] = {}
        self._lock = threading.Lock()

    def _claim(self, label: dict[str, str]) -> None:
        file = self.path / LABEL
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as problem:
            raise ValueError(f"Cannot make the folder {self.path}: {problem.strerror}.") from None
        if not file.exists():
            if any(not each.name.startswith(".") for each in self.path.iterdir()):
                raise ValueError(f"{self.path} holds other files. Give a new or an empty folder.")
            atomic.write_bytes(file, json.dumps(label).encode())
        with archive.refusing(str(file)), file.open("rb") as stream:
            theirs = json.loads(stream.read(10_000))
            different = [aspect for aspect in label if theirs[aspect] != label[aspect]]
        if different:
            raise ValueError(
                f"{self.path} belongs to another search, which differs in its "
                f"{' and '.join(different)}. Give another folder, or delete that one."
            )

    def _key(self, job: Job) -> str:
        """Version 1 spread no layer, so its runs are found only where they were drawn alike."""
        member = job.member
        if member.root not in self._spread:
            self._spread[member.root] = _spread_in(job.root)
        run = member.root, member.seed, job.fold, member.past
        return _digest(self._search, *run, *self._spread[member.root])

    def furthest(self, job: Job, goal: int) -> Run:
        """The run as far towards `goal` as it has ever been."""
        files = self._files.get(self._key(job), {})
        for reach in sorted((r for r in files if job.run.epoch < r <= goal), reverse=True):
            try:
                return self._read(files[reach], job)
            except ValueError as problem:
                warnings.warn(f"{problem} That run is trained again.", stacklevel=1)
                del files[reach]
        return job.run

    def _read(self, file: Path, job: Job) -> Run:
        with archive.opened(file) as opened:
            document = opened.document
            decoder = _RunDecoder(document["shared"], opened.array, self.path, trust=False)
            decoder.given = shared_by(job.root, self._code)
            ending, note = document["ending"], str(document["note"])
            if document["run"] != self._key(job) or ending not in ("", "stopped", "diverged"):
                raise ValueError("It is not that run's.")
            run = with_rows(Run(decoder.decode(document["life"]), ending, note), job.root)
            assert run.record is not None
            # This checks every count and shape. An earlier nblab may have split the rows otherwise.
            saved = Experiment.from_record(
                run.record.without_rows() if opened.is_older else run.record
            )
            if opened.is_older and not _same_split(saved.prepared, job.root.prepared):
                raise ValueError("It was trained on other rows.")
            return run

    def note(self, job: Job, goal: int) -> None:
        """Call after each turn. Saves a run when it reaches the goal, and at intervals before."""
        with self._lock:
            since = self._unsaved.setdefault(job, time.monotonic())
        if not job.run.is_short_of(goal) or time.monotonic() - since > SECONDS_BETWEEN_SAVES:
            self._save(job, goal)

    def flush(self, goal: int) -> None:
        for job in list(self._unsaved):
            self._save(job, goal)

    def _save(self, job: Job, goal: int) -> None:
        run, key = without_rows(job.run), self._key(job)
        with self._lock:
            del self._unsaved[job]
        if run.record is None or run.ending == "failed":  # Its cause may be gone by the next time.
            return
        # A file must never stand in for an epoch that the run has gone past.
        begun = 2 if run.ending == "diverged" else bool(run.record.state.train_state.run["row"])
        reach, done = min(run.epoch + begun, goal), not run.is_short_of(goal)
        file = self.path / f"{key}-{reach}{'-done' * done}.run"
        if not done and reach in self._files[key]:
            return
        try:
            encoder = _RunEncoder(self.path, shared_by(job.root, self._code))
            document = {"run": key, "ending": run.ending, "note": run.note}
            record = encoder.encode(run.record)
            archive.write(
                file, document | {"life": record, "shared": encoder.shared}, encoder.arrays
            )
        except ValueError as problem:  # A full disk should not end the search as well.
            warnings.warn(f"A run was not saved. {problem}", stacklevel=1)
            return
        files = self._files[key]
        for epoch, earlier in list(files.items()):
            if epoch <= reach and earlier != file and not earlier.stem.endswith("-done"):
                files.pop(epoch).unlink(missing_ok=True)
        files[reach] = file
