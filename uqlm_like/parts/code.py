"""Finding the code that is a text's answer, and a form of it that ignores its looks."""

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Span
from uqlm_like.parts.python_code import called_names, canonical_python, defined_names, parse_python

MAX_CODE_CHARACTERS = 50_000

_FENCED = re.compile(
    r"(?:^[^\S\n]*+|(?<=:) )(?P<fence>`{3,}+|~{3,}+) ?(?P<label>[\w+#-]*+)[^\n`]*+\n"
    r"(?P<source>.*?)(?:(?P<closing>^[^\S\n]*+(?P=fence)|(?<![`~])(?P=fence)[^\S\n]*+$)|\Z)",
    re.MULTILINE | re.DOTALL,
)
_SQL_LABELS = {"sql", "mysql", "postgres", "postgresql", "psql", "sqlite", "tsql", "bigquery"}
_LANGUAGES = dict.fromkeys(_SQL_LABELS, "sql") | dict.fromkeys(["py", "python3"], "python")
_PROSE_LABELS = {"latex", "markdown", "math", "md", "output", "plain", "plaintext", "text", "txt"}
_SQL_VERB = r"SELECT|WITH|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP"
_OPENS_SQL = re.compile(rf"(?:\s|--[^\n]*+|/\*.*?\*/)*+\(?(?P<verb>{_SQL_VERB})\s", re.I | re.S)
_OPENS_CODE = (
    rf"(?i:{_SQL_VERB})\s|@\w|#include|\w+ = |(?:async|class|const|def|fn|for|from|func|function|if"
    r"|import|int|let|package|private|public|static|using|var|void|while)\b"
)
_FIRST_LINE_OF_CODE = re.compile(rf"^[^\S\n]*+(?:{_OPENS_CODE})|(?<=: )(?:{_SQL_VERB})\s", re.M)
_INLINE = re.compile(r"(?<!`)(`++)(?:sql |python )?(?P<source>[^`]++)\1")
_END_OF_CODE = re.compile(r"`|\Z|\s*\n[A-Z][a-z]*[ ,':]+[a-z]")
_EXAMPLE_COMMENT = re.compile(
    r"(?:^|\n)# *(?:example|(?:sample )?usage|test(?:s|ing)?(?: cases?| it| the \w+)?:?\r?\n)",
    re.IGNORECASE,
)
_INSTALLS = re.compile(r"[$!]? ?(?:pip3?|conda|npm) install [^\n;&|]*")
_PYTHON_STATEMENTS = (
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.Import,
    ast.ImportFrom,
    ast.For,
    ast.While,
    ast.If,
    ast.With,
    ast.Try,
)
_MOST_CHARACTERS_AROUND = 300
_MOST_CLOSING_PARAGRAPHS = 3
# Spaces and line breaks between tokens mean nothing in these languages, by Pygments' names.
_FREE_FORM = {
    *("c", "cpp", "csharp", "dart", "go", "graphql", "java", "javascript", "json", "jsx", "kotlin"),
    *("lua", "objective-c", "perl", "php", "rust", "scala", "solidity", "splus", "sql", "swift"),
    *("terraform", "toml", "tsx", "typescript", "zig"),
}
_TOKEN = re.compile(r"\w+|[^\w\s]+")


@dataclass(frozen=True)
class Code:
    """A block of code. `language` is "" where it is not known."""

    language: str
    source: str
    span: Span
    is_closed: bool = True
    """False where the text ends before the block's fence does."""


def same_code(ours: Sequence[Code], theirs: Sequence[Code]) -> bool:
    """Whether two answers' code differs only in layout, comments, local names and aliases."""
    first, second = _joined(ours), _joined(theirs)
    return len(first) == len(second) and all(
        _canonical(language or other_language, source)
        == _canonical(language or other_language, other_source)
        for (language, source), (other_language, other_source) in zip(first, second, strict=True)
    )


def find_code(text: str) -> list[Code]:
    """The code that `text` gives as its answer, without examples of its use or their output."""
    blocks = _fenced(text)
    if all(block.language.startswith("json") for block in blocks):
        return [] if blocks else _without_examples(_unfenced(text))
    if sum(len(block.source) for block in blocks) > MAX_CODE_CHARACTERS:
        raise Unscorable(f"the answer has more than {MAX_CODE_CHARACTERS:,} characters of code")
    return _without_examples(blocks)


def language_of(source: str) -> str | None:
    """For code without a label: "sql", "python", or "" for one with braces. None for prose."""
    if len(source) > MAX_CODE_CHARACTERS:
        return None
    if opening := _OPENS_SQL.match(source):
        # "Select one from them" is valid SQL too.
        is_written_as_code = opening["verb"].isupper() or re.search(r"[*=<>(;_]", source)
        if is_written_as_code and _canonical_sql(source) and len(source.split()) > 2:
            return "sql"
    if not _FIRST_LINE_OF_CODE.search(source):
        return None
    tree = parse_python(source)
    if tree and any(isinstance(statement, _PYTHON_STATEMENTS) for statement in tree.body):
        return "python"
    lines = [line.strip() for line in source.splitlines() if line.strip()]
    closed = sum(line.endswith((";", "{", "}")) for line in lines)
    has_braces = 2 * closed > len(lines) and re.search(r"\) ?[{;]", source)
    return "" if has_braces and _FIRST_LINE_OF_CODE.match(source) else None


def _fenced(text: str) -> list[Code]:
    matches = list(_FENCED.finditer(text)) if "```" in text or "~~~" in text else []
    blocks = []
    for match in matches:
        label, source = match["label"].lower(), textwrap.dedent(match["source"]).strip("\r\n")
        language = _LANGUAGES.get(label, label) or language_of(source)
        # Worked solutions put sums and grids in fences without a label.
        is_all_there_is = len(matches) == 1 and len(text) - len(source) <= _MOST_CHARACTERS_AROUND
        if language is None and is_all_there_is and not source.lstrip().startswith(("{", "[")):
            language = ""
        if language is not None and label not in _PROSE_LABELS and source.strip():
            span = (match.start("fence"), match.end())
            blocks.append(Code(language, source, span, is_closed=bool(match["closing"])))
    return blocks


def _unfenced(text: str) -> list[Code]:
    """Code that is the whole text, follows a lead-in, or is in backticks in a short sentence."""
    spans = []
    if first := _FIRST_LINE_OF_CODE.search(text):
        breaks = [gap.start() for gap in re.finditer(r"\n\s*\n|(?<=;)\n", text)]
        ends = [len(text), *reversed(breaks[-_MOST_CLOSING_PARAGRAPHS:])]
        spans = list(itertools.product(dict.fromkeys([0, first.start()]), ends))
    if len(inline := list(itertools.islice(_INLINE.finditer(text), 2))) == 1:
        spans.append(inline[0].span("source"))
    for start, end in spans:
        source = textwrap.dedent(text[start:end]).strip()
        is_most_of_text = len(text) - (end - start) <= 2 * _MOST_CHARACTERS_AROUND
        # Where more code follows, a piece of it must not stand for the whole.
        is_candidate = start < end and is_most_of_text and _END_OF_CODE.match(text, end)
        if is_candidate and (language := language_of(source)) is not None:
            return [Code(language, source, (start, end))]
    return []


def _without_examples(blocks: list[Code]) -> list[Code]:
    """Python that defines nothing, and prints what is defined above it, only shows its use."""
    kept, defined = [], set[str]()
    for block in itertools.chain(*map(_split_at_example, blocks)):
        tree = parse_python(block.source) if block.language == "python" else None
        own = defined_names(tree) if tree else set()
        called = called_names(tree) if tree else set()
        is_shown = "print" in called or _EXAMPLE_COMMENT.match(block.source)
        if own or defined.isdisjoint(called) or not is_shown:
            kept.append(block)
        defined |= own
    return [block for block in kept if not _INSTALLS.fullmatch(block.source)] or kept


def _split_at_example(block: Code) -> Iterator[Code]:
    heading = _EXAMPLE_COMMENT.search(block.source) if block.language == "python" else None
    if heading and heading.start() and parse_python(block.source[: heading.start()]):
        yield replace(block, source=block.source[: heading.start()].rstrip())
        yield replace(block, source=block.source[heading.start() :].lstrip())
    else:
        yield block


def _joined(blocks: Sequence[Code]) -> list[tuple[str, str]]:
    """A program is the same in one block as in several."""
    return [
        (language, (";\n" if language == "sql" else "\n").join(block.source for block in group))
        for language, group in itertools.groupby(blocks, key=lambda block: block.language)
    ]


@functools.lru_cache(maxsize=256)
def _canonical_sql(source: str) -> str | None:
    from uqlm_like.parts.sql_code import canonical_sql  # sqlglot is slow to import

    return canonical_sql(source)


@functools.lru_cache(maxsize=256)
def _canonical(language: str, source: str) -> str:
    parsed = None
    if language == "sql":
        parsed = _canonical_sql(source)
    elif language in ("python", ""):
        parsed = canonical_python(source)
    return parsed or repr(_tokens(language, source))


def _tokens(language: str, source: str) -> list[str]:
    """The tokens without comments. Spacing stays in languages where it may be the meaning."""
    from pygments import lexers, token, util

    try:
        lexer = lexers.get_lexer_by_name(language or ("java" if "{" in source else "text"))
    except util.ClassNotFound:
        lexer = lexers.get_lexer_by_name("text")
    if lexer.aliases[0] in ("css", "scss", "less"):  # only the spaces within a selector count
        source = re.sub(r"(?<!\s)\s*+([{};,])\s*+|(:)\s++", r"\1\2", source)
    is_free_form = lexer.aliases[0] in _FREE_FORM
    tokens: list[str] = []
    previous = ""
    for kind, text in lexer.get_tokens(source):
        # Some lexers give each character of an operator alone, but `a--b` is not `a - -b`.
        is_doubled, previous = text == previous and text in ("+", "-", "&"), text
        is_directive = kind in token.Comment.Preproc or kind in token.Comment.PreprocFile
        if kind in token.String:
            tokens.append(text)
        elif is_doubled and kind in token.Operator:
            tokens[-1] += text
        elif kind in token.Comment and not is_directive:
            tokens += ["\n"] * (text.endswith("\n") and not is_free_form)
        else:
            tokens += _TOKEN.findall(text) if is_free_form else re.findall(r"\s|\S+", text)
    return tokens if is_free_form else _with_even_spacing(tokens)


def _with_even_spacing(tokens: list[str]) -> list[str]:
    """Without blank lines and repeated spaces, and with indentation as a level."""
    lines: list[tuple[int, str]] = []
    for is_break, group in itertools.groupby(tokens, key="\n".__eq__):
        line = list(group)
        indent = len(list(itertools.takewhile(str.isspace, line)))
        if not is_break and indent < len(line):
            runs = itertools.groupby(line[indent:], key=lambda token: token in (" ", "\t"))
            lines.append((indent, "".join(" " if blank else "".join(run) for blank, run in runs)))
    levels = {indent: level for level, indent in enumerate(sorted({i for i, _ in lines}))}
    return [f"{levels[indent]} {line.rstrip()}" for indent, line in lines]
