"""A form of SQL that is the same for queries that differ only in looks. Nothing is run.

sqlglot's own `qualify` and `canonicalize_internal_names` need the tables' schemas, and without
them lose the tables' names.
"""

import logging
from collections.abc import Sequence
from contextvars import ContextVar

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

# The neutral dialect comes first. The others add backticks, brackets, TOP and their operators.
_DIALECTS = ("", "mysql", "tsql", "postgres", "bigquery")
_STATEMENTS = (exp.Query, exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable)
_SCOPES = (exp.Select, exp.Update, exp.Delete, exp.Merge)
_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {exp.GT: exp.LT, exp.GTE: exp.LTE}
_MOST_COPIED_NODES = 10_000
_IS_NO_ALIAS = "is_no_alias"

# sqlglot logs statements that it cannot read, and an answer's text must stay out of logs.
_is_parsing = ContextVar("is_parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _record: not _is_parsing.get())


def canonical_sql(source: str) -> str | None:
    """Without layout, comments, aliases or the order of AND and OR terms. None if not SQL."""
    token = _is_parsing.set(True)
    try:
        for dialect in _DIALECTS:
            try:
                parsed = sqlglot.parse(source, read=dialect)
                statements = [s for s in parsed if s and not isinstance(s, exp.Semicolon)]
                if statements and all(map(_is_understood, statements)):
                    return ";".join(map(_canonical, statements))
            except (SqlglotError, RecursionError):
                continue
        return None
    finally:
        _is_parsing.reset(token)


def _is_understood(statement: exp.Expr) -> bool:
    # The neutral dialect reads `SELECT [name]` as an array.
    has_brackets = any(a.this is None and a.find(exp.Column) for a in statement.find_all(exp.Array))
    return isinstance(statement, _STATEMENTS) and not (statement.find(exp.Command) or has_brackets)


def _canonical(statement: exp.Expr) -> str:
    for identifier in statement.find_all(exp.Identifier):
        if not identifier.quoted:
            identifier.set("this", identifier.name.lower())
        identifier.set("quoted", False)
    # The place of a `?` says which parameter it takes.
    unnamed = (p for p in statement.find_all(exp.Placeholder, bfs=False) if not p.this)
    for number, placeholder in enumerate(list(unnamed)):
        placeholder.set("this", f"#{number}")
    _number_tables(statement)
    for select in list(statement.find_all(exp.Select)):
        _inline_column_aliases(select)
    _drop_output_aliases(statement)
    return _text(statement)


def _sources(scope: exp.Expr) -> list[exp.Expr]:
    """The tables and subqueries that a query, update or delete reads, in order."""
    under = scope.walk(
        bfs=False, prune=lambda n: n is not scope and isinstance(n, (exp.Query, exp.With))
    )
    return [
        node
        for node in under
        if isinstance(node, exp.Table | exp.Subquery)
        and (node.parent is scope or isinstance(node.parent, exp.From | exp.Join))
        and node.arg_key in ("this", "using")
    ]


def _number_tables(statement: exp.Expr) -> None:
    """Name each table in FROM, each WITH query and each inner alias by its position."""
    scopes = {
        id(scope): {source.alias_or_name: source for source in _sources(scope)}
        for scope in statement.find_all(*_SCOPES, bfs=False)
    }
    sources = [source for named in scopes.values() for source in named.values()]
    numbers = {id(source): number for number, source in enumerate(sources)}
    all_ctes = list(statement.find_all(exp.CTE, bfs=False))
    has_repeated_name = len({cte.alias for cte in all_ctes}) < len(all_ctes)
    ctes = {} if has_repeated_name else {cte.alias: cte for cte in all_ctes}

    readers: dict[tuple[int, str], list[exp.Column]] = {}
    untraced = {
        name.name for join in statement.find_all(exp.Join) for name in join.args.get("using") or ()
    }
    for column in statement.find_all(exp.Column):
        source, is_only_source = _source_of(column, scopes)
        if source is None:
            untraced.add(column.name)
            continue
        readers.setdefault((id(_query_behind(source, ctes)), column.name), []).append(column)
        column.meta[_IS_NO_ALIAS] = bool(column.table)
        column.set("table", None if is_only_source else _numbered(numbers[id(source)]))

    inner_queries = {id(query): query for s in sources if (query := _query_behind(s, ctes))}
    for query in inner_queries.values():
        _inline_column_aliases(query)
        for number, projection in enumerate(query.expressions):
            if projection.alias and projection.alias not in untraced:
                for column in readers.get((id(query), projection.alias), ()):
                    column.set("this", _numbered(number))
                projection.set("alias", _numbered(number))

    cte_numbers = {name: number for number, name in enumerate(ctes)}
    for source in sources:
        # In `DELETE a FROM x a JOIN y b`, the alias says which table loses rows.
        if not source.alias_column_names and not statement.args.get("tables"):
            source.set("alias", None)
        if _cte_behind(source, ctes):
            source.set("this", _numbered(cte_numbers[source.name]))
    for name, cte in ctes.items():
        cte.args["alias"].set("this", _numbered(cte_numbers[name]))


def _numbered(number: int) -> exp.Identifier:
    return exp.Identifier(this=f"#{number}")


def _source_of(
    column: exp.Column, scopes: dict[int, dict[str, exp.Expr]]
) -> tuple[exp.Expr | None, bool]:
    """Where a column comes from, if that is known, and whether its query reads nothing else."""
    scope = own_scope = column.find_ancestor(*_SCOPES)
    while scope and column.table and column.table not in scopes[id(scope)]:
        scope = scope.find_ancestor(*_SCOPES)
    named = scopes[id(scope)] if scope and not column.db else {}
    if scope is own_scope and len(named) == 1:
        return next(iter(named.values())), True
    return (named.get(column.table) if column.table else None), False


def _cte_behind(source: exp.Expr, ctes: dict[str, exp.CTE]) -> exp.CTE | None:
    cte = ctes.get(source.name) if isinstance(source, exp.Table) and not source.db else None
    is_recursive = cte and cte.parent and cte.parent.args.get("recursive")
    # In `WITH orders AS (SELECT * FROM orders)`, the inner one is the real table.
    return cte if is_recursive or source.find_ancestor(exp.CTE) is not cte else None


def _query_behind(source: exp.Expr, ctes: dict[str, exp.CTE]) -> exp.Select | None:
    query = (_cte_behind(source, ctes) or source).this
    return query if isinstance(query, exp.Select) else None


def _inline_column_aliases(select: exp.Select) -> None:
    """In GROUP BY, HAVING and ORDER BY, put the expression for its alias or its position."""
    projections = select.expressions
    aliased = {p.alias: p.this for p in projections if isinstance(p, exp.Alias)}
    inputs = {column.name for p in projections for column in p.find_all(exp.Column)}
    budget = _MOST_COPIED_NODES
    for clause in filter(None, map(select.args.get, ("group", "having", "order"))):
        terms = {id(t.this if isinstance(t, exp.Ordered) else t) for t in clause.expressions}
        for node in list(clause.walk(prune=lambda node: isinstance(node, exp.Query))):
            meant = None
            if isinstance(node, exp.Column) and _may_be_alias(node):
                # Where a name is both, only a whole ORDER BY term surely means the alias.
                if node.name not in inputs or (id(node) in terms and isinstance(clause, exp.Order)):
                    meant = aliased.get(node.name)
            elif id(node) in terms and isinstance(node, exp.Literal) and not select.is_star:
                by_position = {str(n): p.unalias() for n, p in enumerate(projections, 1)}
                meant = None if node.is_string else by_position.get(node.name)
            if meant and budget > 0:
                budget -= sum(1 for _ in meant.walk())
                for column in node.replace(meant.copy()).find_all(exp.Column):
                    column.meta[_IS_NO_ALIAS] = True


def _may_be_alias(column: exp.Column) -> bool:
    return not (column.table or column.meta.get(_IS_NO_ALIAS))


def _drop_output_aliases(query: exp.Expr) -> None:
    """The headings of a query's result. Those of a table or view that it creates stay."""
    if isinstance(query, exp.SetOperation) and not query.args.get("order"):
        _drop_output_aliases(query.left)
        _drop_output_aliases(query.right)
    elif isinstance(query, exp.Select) and not query.args.get("into"):
        # Some databases let WHERE and later columns read an alias, which then has to stay.
        read = {
            column.name
            for column in filter(_may_be_alias, query.find_all(exp.Column))
            if not ((alias := column.find_ancestor(exp.Alias)) and alias.alias == column.name)
        }
        query.set("expressions", [p if p.alias in read else p.unalias() for p in query.expressions])


def _text(node: object) -> str:
    """The tree as text, with the parts whose order is free sorted."""
    if isinstance(node, list):
        return f"[{','.join(map(_text, node))}]"
    if not isinstance(node, exp.Expr):
        return repr(node)
    if isinstance(node, exp.Paren):
        return _text(node.this)
    if isinstance(node, exp.And | exp.Or):
        return node.key + _in_any_order(_terms(node))
    if isinstance(node, exp.EQ | exp.NEQ) and node.arg_key != "expressions":  # not SET a = b
        return node.key + _in_any_order([node.left, node.right])
    kind, parts, unordered = node.key, dict(node.args), []
    if mirrored := _MIRRORED.get(type(node)):
        kind, parts = mirrored.key, {"this": node.expression, "expression": node.this}
    elif isinstance(node, exp.In | exp.Group) and not parts.get("rollup"):
        unordered = parts.pop("expressions", [])
    elif isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
        del parts["kind"]
    elif isinstance(node, exp.Anonymous):
        parts["this"] = node.name.lower()
    named = [f"{name}={_text(part)}" for name, part in sorted(parts.items()) if part or part == ""]
    return f"{kind}({','.join(named)}){_in_any_order(unordered)}"


def _in_any_order(nodes: Sequence[exp.Expr]) -> str:
    return f"({','.join(sorted(map(_text, nodes)))})"


def _terms(chain: exp.And | exp.Or) -> list[exp.Expr]:
    terms, pending = [], [chain.left, chain.right]
    while pending:
        term = pending.pop()
        if isinstance(term, exp.Paren):
            pending.append(term.this)
        elif type(term) is type(chain):
            pending += [term.this, term.expression]
        else:
            terms.append(term)
    return terms
