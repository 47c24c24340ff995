"""Turning what a caller lists in `scorers=` into scorers."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from uqlm_like.llm.wrappers import routes_of
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.judges import LLMJudge, Panel
from uqlm_like.scorers.registry import check_name
from uqlm_like.scorers.scoring import choose_scorers

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable


@runtime_checkable
class HasJudges(Protocol):
    judges: tuple[LLMJudge, ...]
    aggregation: str


Member: TypeAlias = "str | Scorer | LLMJudge | HasJudges | Runnable[Any, Any]"


def named_judge(given: Any, numbers: Iterator[int]) -> LLMJudge:
    """A chat model or an `LLMJudge` as a judge with a name, checked."""
    judge = given if isinstance(given, LLMJudge) else LLMJudge(given)
    if judge.llm is not None:
        routes_of(judge.llm)  # raises for what is no chat model
    name = f"judge_{next(numbers)}"
    check_name(judge.name or name)
    return replace(judge, name=judge.name or name)


def scorers_of(members: Iterable[Member] | Member, *, length_normalize: bool) -> list[Scorer]:
    judge_numbers, panel_numbers = itertools.count(1), itertools.count(1)

    def scorer(member: Any) -> Any:
        if isinstance(member, HasJudges):
            name = f"panel_{next(panel_numbers)}"
            judges = [replace(judge, name=f"{name}.{judge.name}") for judge in member.judges]
            return Panel(tuple(judges), member.aggregation).as_scorer(name)
        if isinstance(member, LLMJudge) or hasattr(member, "ainvoke"):
            return Panel((named_judge(member, judge_numbers),)).as_scorer()
        return member

    # A chat model can be iterated over, as any pydantic model can.
    is_list = isinstance(members, Iterable) and not isinstance(members, str)
    listed: Any = members if is_list and not hasattr(members, "ainvoke") else [members]
    return choose_scorers(map(scorer, listed), length_normalize=length_normalize)
