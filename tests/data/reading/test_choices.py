"""Each refusal that names an argument also gives it as a value, for a button to pass."""

import io

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.data.reading.context import FileError

ROWS = "".join(f"{n},{n * n},{n % 3}\n" for n in range(12))


def arrays():
    np.savez(file := io.BytesIO(), short=np.eye(2), long=np.eye(3))
    return file.getvalue()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("day,n\n01/02/2024,1\n03/07/2024,2\n", "dayfirst"),
        ("day,n\n21-02-23,1\n24-05-26,2\n", "yearfirst"),
        ("day,n\n25/01/15,1\n26/01/45,2\n", "first_year"),
        ("a;b\n1.234;1\n2.345;2\n", "decimal"),
        ("red 3,5\nblue 4,5\n", "separator"),
        (f"a,b,c\n{ROWS}1,2\n{ROWS}", "ragged"),
        (f"a,b,c\n{ROWS}\nname,size,age\n{ROWS}", "lines"),
        (f'a,b,c\n{ROWS}"open,1,2\n{ROWS}', "lines"),
        (arrays(), "sheet"),
    ],
)
def test_every_choice_is_named_in_the_message_and_settles_the_refusal(content, named):
    content = content.encode() if isinstance(content, str) else content
    settled = {"dayfirst": True} if named == "first_year" else {}
    with pytest.raises(FileError, match=f"{named}=") as refusal:
        nl.read(content, **settled)
    assert refusal.value.choices
    for arguments in refusal.value.choices.values():
        assert named in arguments
        assert len(nl.read(content, **arguments, **settled))


def test_the_other_sheets_are_offered_when_the_first_holds_no_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame(columns=["a", "b"]).to_excel(book, sheet_name="Form", index=False)
        pd.DataFrame({"a": [1, 2]}).to_excel(book, sheet_name="Rows", index=False)
    with pytest.raises(FileError) as refusal:
        nl.read(path, sheet="Sales")
    assert list(refusal.value.choices.values()) == [{"sheet": "Form"}, {"sheet": "Rows"}]
    with pytest.raises(FileError) as refusal:
        nl.read(path, sheet="Form")
    assert {"sheet": "Rows"} in refusal.value.choices.values()
