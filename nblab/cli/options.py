"""The options that several commands have."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Saved = Annotated[Path, Argument(help="A file that nl.save, --save or a checkpoint wrote.")]
Trust = Annotated[bool, Option("--trust", help="Run the Python code that a saved file holds.")]
Rows = Annotated[str | None, Option(help="The table that a saved file left out.")]
Output = Annotated[Path | None, Option(help="Write predictions here (.csv or .xlsx).")]

Sheet = Annotated[str | None, Option(help="A workbook's sheet, by name.")]
Header = Annotated[str | None, Option(help="yes, no, or the line that holds the names.")]
Lines = Annotated[str | None, Option(help="The table's lines, such as 5:120 or 5:.")]
Separator = Annotated[str | None, Option(help="One character, tab or whitespace.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
DayFirst = Annotated[bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")]
Missing = Annotated[list[str] | None, Option(help="A mark for a gap. Repeatable.")]
Text = Annotated[list[str] | None, Option(help="Keep this column as text. Repeatable.")]
Ragged = Annotated[str | None, Option(help="skip or pad rows of the wrong length.")]
Encoding = Annotated[str | None, Option(help="Such as cp1251.")]
