"""Reading back an object that a log holds as text. Nothing in the text is run."""

import ast
import contextlib
import json
import warnings
from typing import Any

_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def holds_printed_reply(text: str) -> bool:
    return "role='assistant'" in text or "object='response'" in text


def read_printed(text: str) -> Any | None:
    """The data in JSON, or in what Python prints for a dictionary or a pydantic model."""
    with contextlib.suppress(*_UNREADABLE):
        return json.loads(text)
    with contextlib.suppress(*_UNREADABLE), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(_AsDictionaries().visit(ast.parse(text.strip(), mode="eval")))
    return None


class _AsDictionaries(ast.NodeTransformer):
    """Turns `Name(field=value)` into `{"field": value}`."""

    def visit_Call(self, node: ast.Call) -> ast.Dict:
        names: list[ast.expr | None] = [ast.Constant(each.arg) for each in node.keywords]
        return ast.Dict(names, [self.visit(each.value) for each in node.keywords])
