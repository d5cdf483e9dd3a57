"""The `nblab` command. Libraries are imported inside the commands, so that --help is instant."""

import io
import os
import secrets
import sys
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import nblab as nl
from nblab import atomic
from nblab.cli import grade_command, saved_commands, search_command, train_command

TOUR = "00-tour.ipynb"
REFUSED, DIVERGED = 1, 3  # 2 is for a command line that cannot be parsed.

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_SAVED = saved_commands.predict, saved_commands.show, saved_commands.resume
for command in (train_command.train, search_command.search, *_SAVED, grade_command.grade):
    app.command()(command)


@app.callback(invoke_without_command=True)
def open_the_tour(
    context: typer.Context,
    folder: Annotated[Path, Option(help="Where the notebooks go.")] = Path("nblab-notebooks"),
    port: Annotated[int, Option(min=1, max=65535, help="The first port to try.")] = 8888,
    browser: Annotated[bool, Option(help="Open a browser, or only print the link.")] = True,
    copy_only: Annotated[bool, Option("--copy-only", help="Start no server, as on a hub.")] = False,
) -> None:
    """A neural-network lab inside Jupyter.

    Alone, nblab copies its notebooks to a folder and opens JupyterLab on the tour.
    Notebooks that are there already are left as they are.
    """
    if context.invoked_subcommand is None:
        copy_notebooks(folder)
        if copy_only:
            print(f"Your notebooks are in {folder.resolve()}. Start with {TOUR}.")
        else:
            serve(folder, port, browser)


@app.command("compile")
def compile_kernels() -> None:
    """Compile all kernels for this machine now, so that no first start has to."""
    from nblab.kernels import code_cache
    from nblab.training.engine.precompile import compile_all

    if (folder := code_cache.writable_folder()) is None or not compile_all():
        raise ValueError(
            "The kernels cannot be kept: the cache folders are read-only or full. "
            "Set NUMBA_CACHE_DIR to another folder."
        )
    print(f"The kernels are compiled. Any new ones went to {folder}.")


def copy_notebooks(folder: Path) -> None:
    with atomic.explaining_failure(folder / TOUR):
        folder.mkdir(parents=True, exist_ok=True)
    for notebook in files("nblab.notebooks").iterdir():
        if notebook.name.endswith(".ipynb") and not os.path.lexists(folder / notebook.name):
            atomic.write_bytes(folder / notebook.name, notebook.read_bytes())


def serve(folder: Path, port: int, browser: bool) -> None:
    """Run JupyterLab until it is stopped: on loopback and with a token, whatever its settings."""
    from jupyterlab.labapp import LabApp

    settings = {
        "Application.log_level": "WARN",
        "IdentityProvider.token": os.environ.get("JUPYTER_TOKEN") or secrets.token_hex(24),
        "LabApp.default_url": f"/lab/tree/{TOUR}",
        "LabApp.open_browser": browser,
        "ServerApp.allow_root": True,
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.root_dir": folder.resolve(),
    }
    server = LabApp.initialize_server([f"--{name}={value}" for name, value in settings.items()])
    server.identity_provider.token_generated = True  # Or the printed link would hide the token.
    print(f"Your notebooks are in {folder.resolve()}. Ctrl-C stops JupyterLab.", flush=True)
    server.start()


def _say(message: object, *_: Any) -> None:
    print("nblab:", *saved_commands.with_option_names(message).split(), file=sys.stderr)


def _print_any_text() -> None:
    """On Windows, a pipe or a file gets a code page, which lacks most of the world's letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            settled = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if settled else "utf-8", errors="backslashreplace")


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A refusal is one line on standard error, and the exit code says which."""
    _print_any_text()
    with warnings.catch_warnings():
        warnings.showwarning = _say  # type: ignore[assignment]
        try:
            app(arguments, prog_name="nblab")
        except (ValueError, OSError, ArithmeticError) as problem:
            _say(problem)
            sys.exit(DIVERGED if isinstance(problem, nl.DivergenceError) else REFUSED)
