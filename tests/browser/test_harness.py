"""The harness must notice what goes wrong, or the other browser tests prove nothing."""

import pytest

from tests.browser.harness import free_port


def test_failing_cells_console_errors_and_outside_requests_are_noticed(lab):
    with lab.open(["answer = 6 * 7", "1 / 0"]) as notebook:
        with pytest.raises(AssertionError, match="ZeroDivisionError"):
            notebook.run_all()
        assert notebook.evaluate("{'answer': answer}") == {"answer": 42}
        notebook.theme("dark")
        assert notebook.problems == []

        elsewhere = f"http://127.0.0.1:{free_port()}/"
        notebook.page.evaluate("url => fetch(url).catch(() => console.error('oops'))", elsewhere)
        notebook.evaluate("None")
        assert f"request beyond the server: {elsewhere}" in notebook.problems
        assert any("oops" in problem for problem in notebook.problems)
        notebook.problems.clear()
