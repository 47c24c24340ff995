"""A form of Python source that is the same for programs that differ only in looks.

The source is parsed and never run.
"""

import ast
import itertools
import warnings
from collections.abc import Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# These attributes hold the name that their node binds.
_BINDING_ATTRIBUTES: dict[type[ast.AST], str] = {
    **dict.fromkeys([*_DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar], "name"),
    ast.MatchMapping: "rest",
}

Renaming = dict[str, str]


def parse_python(source: str) -> ast.Module | None:
    """The syntax tree, or None if this is not Python or is nested too deeply to parse."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they would be about the model's code
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def canonical_python(source: str) -> str | None:
    """Without layout, comments, docstrings, local names or import aliases. None if not Python."""
    tree = parse_python(source)
    if tree is None:
        return None
    try:
        _drop_docstrings(tree)
        _Renamer(tree).rename_module()
        _sort_leading_imports(tree)
        return ast.dump(tree)
    except RecursionError:
        return None


def defined_names(tree: ast.Module) -> set[str]:
    """The functions and classes that a module defines."""
    return {node.name for node in tree.body if isinstance(node, _DEFINITIONS)}


def called_names(tree: ast.Module) -> set[str]:
    calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    return {function.id for function in calls if isinstance(function, ast.Name)}


def _drop_docstrings(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]


def _sort_leading_imports(tree: ast.Module) -> None:
    def is_free_to_move(node: ast.stmt) -> bool:
        return isinstance(node, ast.Import | ast.ImportFrom) and node.names[0].name != "*"

    imports = list(itertools.takewhile(is_free_to_move, tree.body))
    tree.body[: len(imports)] = sorted(imports, key=ast.dump)


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `node` that are in its scope, with each value before its target."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
        children.sort(key=lambda child: child is not node.value)
    for child in children:
        yield child
        if not isinstance(child, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            yield from _in_scope(child)


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    if isinstance(node, ast.arg):
        return node.arg
    attribute = _BINDING_ATTRIBUTES.get(type(node))
    return getattr(node, attribute) if attribute else None


class _Renamer:
    """Numbers the local names in the order in which they are bound.

    A name that code outside can see stays: a module's functions, a class's attributes, a
    parameter that is passed by keyword, and a module's variable that is its input or its result.
    """

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._count = 0
        nodes = list(ast.walk(tree))
        self._keywords = {node.arg for node in nodes if isinstance(node, ast.keyword)}
        self._read = {
            n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
        }
        self._shared = {
            name
            for node in nodes
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }

    def rename_module(self) -> None:
        variables, inputs = [], set[str]()
        for node in _in_scope(self._tree):
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                inputs.add(node.target.id)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                inputs.add(node.id)
            elif not isinstance(node, _DEFINITIONS):
                name = _bound_name(node)
                if name and name in self._read and name not in inputs:
                    variables.append(name)
        names = self._imports(self._tree) | self._numbered(variables)
        self._visit_all(self._tree.body, names, names)

    def _numbered(self, names: list[str]) -> Renaming:
        own = [name for name in dict.fromkeys(names) if name not in self._shared]
        self._count += len(own)
        return {name: f"#{number}" for number, name in enumerate(own, self._count - len(own))}

    def _imports(self, scope: ast.AST) -> Renaming:
        """Each imported name stands for what it imports, so that `np` and `numpy` are one."""
        names: Renaming = {}
        for node in _in_scope(scope):
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = f"{node.level}{node.module}" if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    names[alias.asname or alias.name] = f"{origin}:{alias.name}"
                    alias.asname = None
                node.names.sort(key=lambda alias: alias.name)
        return names

    def _locals(self, scope: ast.AST) -> Renaming:
        nodes = list(_in_scope(scope))
        kept = {node.arg for node in nodes if isinstance(node, ast.arg)} & self._keywords
        if isinstance(scope, _FUNCTIONS):
            kept |= {parameter.arg for parameter in scope.args.kwonlyargs}
        bound = [name for name in map(_bound_name, nodes) if name and name not in kept]
        return {name: name for name in kept if name} | self._imports(scope) | self._numbered(bound)

    def _visit_all(self, nodes: object, names: Renaming, inherited: Renaming) -> None:
        for node in nodes if isinstance(nodes, list) else [nodes]:
            if isinstance(node, ast.AST):
                self._visit(node, names, inherited)

    def _visit(self, node: ast.AST, names: Renaming, inherited: Renaming) -> None:
        """Rename by `names`. Inner scopes see `inherited`, which differs in a class's body."""
        attribute = "id" if isinstance(node, ast.Name) else _BINDING_ATTRIBUTES.get(type(node))
        if attribute:
            setattr(node, attribute, names.get(getattr(node, attribute), getattr(node, attribute)))
        if isinstance(node, _FUNCTIONS):
            self._visit_function(node, names, inherited)
        elif isinstance(node, _COMPREHENSIONS):
            inner, first = inherited | self._locals(node), node.generators[0]
            source, first.iter = first.iter, ast.Constant(None)  # it is read in the outer scope
            self._visit_all(list(ast.iter_child_nodes(node)), inner, inner)
            self._visit(source, names, inherited)
            first.iter = source
        elif isinstance(node, ast.ClassDef):
            self._visit_all([*node.decorator_list, *node.bases, *node.keywords], names, inherited)
            own = {name: name for name in map(_bound_name, _in_scope(node)) if name}
            self._visit_all(node.body, inherited | own, inherited)
        else:
            self._visit_all(list(ast.iter_child_nodes(node)), names, inherited)

    def _visit_function(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda,
        names: Renaming,
        inherited: Renaming,
    ) -> None:
        inner = inherited | self._locals(node)
        self._visit(node.args, names, inherited)  # defaults and annotations
        for parameter in ast.iter_child_nodes(node.args):
            if isinstance(parameter, ast.arg):
                parameter.arg = inner.get(parameter.arg, parameter.arg)
        if not isinstance(node, ast.Lambda):
            self._visit_all([*node.decorator_list, node.returns], names, inherited)
        self._visit_all(node.body, inner, inner)
