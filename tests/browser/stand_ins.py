"""JupyterLab, made to do what Colab and VS Code are known to do. Neither can be run here.

Colab drops what a background thread sends (googlecolab/colabtools, issue 3373), and names a cell
in `metadata.colab.cell_id` (its `google/colab/_history.py`).

VS Code names a cell by its URI (microsoft/vscode-jupyter, `cellExecution.ts`). It rebuilds a cell's
outputs if one's metadata changes (`cellExecutionMessageHandler.ts`), and it notes there whether the
output has an image (`helpers.ts`).
"""

from tests.browser.harness import KERNEL

_DROP_WHAT_THREADS_SEND = """
def _only_from_the_main_thread(session):
    import threading

    def send(stream, message, *more, send=session.send, **named):
        kind = message if isinstance(message, str) else message["header"]["msg_type"]
        shown = kind.startswith("comm_") or kind.endswith("display_data")
        if shown and threading.current_thread() is not threading.main_thread():
            return dropped.append(str(named.get("content", more))[:300])
        return send(stream, message, *more, **named)

    session.send = send

dropped = []
_only_from_the_main_thread(get_ipython().kernel.session)
"""

_COUNT_REBUILDS = f"""() => {{
    const known = new Map();
    Object.assign(window, {{updates: 0, rebuilds: 0}});
    {KERNEL}.iopubMessage.connect((_, {{header, content}}) => {{
        const id = content.transient?.display_id;
        if (!id) return;
        const metadata = JSON.stringify([content.metadata, "image/png" in content.data]);
        if (header.msg_type === "update_display_data") {{
            window.updates++;
            window.rebuilds += metadata !== known.get(id);
        }}
        known.set(id, metadata);
    }});
}}"""


def _name_cells(notebook, metadata):
    """`metadata` is JavaScript, in terms of JupyterLab's `cellId`."""
    notebook.page.evaluate(
        f"""() => {{
            const kernel = {KERNEL}, execute = kernel.requestExecute.bind(kernel);
            kernel.requestExecute = (content, dispose, {{cellId}} = {{}}) =>
                execute(content, dispose, cellId ? {metadata} : {{}});
        }}"""
    )


def become_colab(notebook):
    """The kernel's `dropped` then lists what was not delivered."""
    notebook.execute(_DROP_WHAT_THREADS_SEND)
    _name_cells(notebook, "{colab: {cell_id: cellId}}")


def become_vs_code(notebook):
    """The page's `updates` then counts display updates, and `rebuilds` those that would rebuild."""
    notebook.page.evaluate(_COUNT_REBUILDS)
    _name_cells(notebook, "{cellId: `vscode-notebook-cell:/lesson.ipynb#${cellId}`}")
