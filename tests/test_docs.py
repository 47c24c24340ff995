"""The code in the README, the manual and the notebooks runs, at a small size."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.fakes import SMALL_LM
from uqlm_like import LocalChatModel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.real_models
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(LocalChatModel.__init__, "__defaults__", (SMALL_LM,))
    namespace = {"__name__": "manual"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        outcome = eval(compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
        if inspect.iscoroutine(outcome):
            asyncio.run(outcome)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.real_models
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda p: p.name)
def test_a_notebook_has_outputs_and_runs_small(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert sum(bool(cell.outputs) for cell in code) >= 2
    [parameters] = [cell for cell in code if "parameters" in cell.metadata.get("tags", ())]
    parameters.source += "\nSAMPLES, QUESTIONS = 2, 80"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()


INTERRUPTED = """
import asyncio, os, signal, threading
from tests.test_quantifiers import Stalls, exact
uq = exact(Stalls(script=lambda *_: "a"))
async def keep_the_loop_awake():  # ipykernel passes an interrupt on at the loop's next event
    while True:
        await asyncio.sleep(0.1)
awake = asyncio.ensure_future(keep_the_loop_awake())
def interrupt(row):
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
"""


def test_an_interrupted_cell_keeps_its_finished_rows():
    report = "import sys; print([row.prompt for row in sys.last_value.partial_result])"
    cells = [
        INTERRUPTED,
        'await uq.generate_and_score(["slow", "awaited"], on_row=interrupt)',
        report,
        'uq.generate_and_score_sync(["slow", "blocking"], on_row=interrupt)',
        report,
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(
        notebook, timeout=60, allow_errors=True, resources={"metadata": {"path": ROOT}}
    ).execute()
    assert [notebook.cells[i].outputs[0].get("text") for i in (2, 4)] == [
        "['awaited']\n",
        "['blocking']\n",
    ]
