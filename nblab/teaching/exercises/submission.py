"""Opens a file that a student has handed in."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nblab.data import Data
from nblab.sharing.format import archive
from nblab.sharing.format.decoder import Decoder
from nblab.training.experiment import Experiment
from nblab.training.sources import AbsentData, current
from nblab.training.state import RunRecord

MOST_BYTES = 100_000_000
_FEW_CELLS = 5_000_000


@dataclass(frozen=True)
class Submission:
    experiment: Experiment
    recorded_epochs: int
    """How far the file's history goes. Loading cuts the history to fit the count of epochs."""
    rows_skipped: bool
    """Whether the file has rows that the experiment was not given."""


def opened(path: Path, *, trust: bool, rows: str) -> Submission:
    """Load a file, and prepare its rows only if that is cheap or required.

    Preparing them can take a thousand times the file's size, and scoring does not need them. `rows`
    is "always", "if few", or "if few and plain", which also skips data with plugins, whose memory
    use cannot be estimated.
    """
    with archive.opened(path) as file:
        document = file.document
        decoder = Decoder(document["shared"], file.array, path.absolute().parent, trust=trust)
        if not isinstance(record := decoder.decode(document["content"]), RunRecord):
            raise archive.Refusal(
                f"it holds a {type(record).__name__} with no experiment around it."
            )
        record.opening()  # This checks the start of the journal.
        skipped = rows != "always" and not _is_cheap(record, plugins_allowed=rows == "if few")
        experiment = Experiment.from_record(_without_rows(record) if skipped else record, "cpu")
        decoder.finish(experiment)
        return Submission(experiment, int(record.history[:, 0].max(initial=0)), skipped)


def refuse_other_files(path: Path) -> None:
    """Raise a ValueError that says what the file is, unless it could be a saved experiment."""
    if path.is_symlink() or not path.is_file():
        raise ValueError("it is a link, or something else that is not a plain file.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(
            f"it has {size:,} bytes, and the limit is {MOST_BYTES:,}. Save it with data=False."
        )
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # As every zip begins, even one that was cut short.
            what = "a notebook" if path.suffix == ".ipynb" else "no saved experiment"
            raise ValueError(f"it is {what if size else 'empty'}. Ask for what nl.save writes.")


def _is_cheap(record: RunRecord, *, plugins_allowed: bool) -> bool:
    preparation = record.state.preparation
    sources = map(current, record.state.config.sources.values())
    tables = [source for source in sources if isinstance(source, Data)]
    width = len(preparation.input_names) + len(preparation.output_names)
    plain = plugins_allowed or not any(table.plugins for table in tables)
    return plain and width * sum(map(len, tables)) <= _FEW_CELLS


def _without_rows(record: RunRecord) -> RunRecord:
    """As if it had been saved with `data=False`, except that its journal keeps the raw tables."""

    def absent(source: Any) -> Any:
        if not isinstance(data := current(source), Data):
            return source
        inputs = data.inputs if data.inputs_were_chosen else None
        return AbsentData(None, data.targets, inputs, data.scale, data.plugins)

    config = record.state.config
    sources = {role: absent(source) for role, source in config.sources.items()}
    return replace(record, state=replace(record.state, config=replace(config, sources=sources)))
