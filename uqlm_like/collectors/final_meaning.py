"""Comparing final answers: by value and by text first, and with a model only where those fail."""

from collections.abc import Sequence

from uqlm_like.collectors.meaning import Comparer, Meanings, Pair
from uqlm_like.evidence import DIFFERENT, SAME, Generation, Relation
from uqlm_like.parts.asking import read_question
from uqlm_like.parts.matching import settled

_MOST_WORDS_WITHOUT_THE_QUESTION = 4


class FinalMeanings(Meanings):
    """`Meanings` for replies that have a final answer or a label.

    With `is_local`, short answers go to the comparer without the question. A local NLI
    model's time grows with the text, and it tells two names apart no worse without it.
    With `is_plain`, as for labels, answers agree only if they are equal. `screened` is the same
    comparer behind a screen for unrelated answers.
    """

    def __init__(
        self,
        comparer: Comparer,
        prompt: str,
        *,
        reads_whole: bool = False,
        is_local: bool = False,
        is_plain: bool = False,
        screened: Comparer | None = None,
    ) -> None:
        self.question, self._unscreened = read_question(prompt), comparer
        # "Yes" looks unrelated to the sentence that it stands for.
        if screened and self.question.language == "en" and self.question.wanted != "yes_or_no":
            comparer = screened
        super().__init__(comparer, prompt, reads_whole=reads_whole)
        self._is_local, self._is_plain = is_local, is_plain

    async def between(self, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        """How each premise bears on its hypothesis, where both are whole sentences."""
        return await self._unscreened.relate("" if self._is_local else self._question, pairs)

    def _key(self, generation: Generation) -> str:
        compared = generation.as_compared()
        key = compared.compared_text.strip() if self.question.case_counts else compared.identity
        self._first_seen.setdefault(key, compared)
        return key

    def _lead(self, pair: Pair) -> str:
        is_short = max(len(key.split()) for key in pair) <= _MOST_WORDS_WITHOUT_THE_QUESTION
        if self._is_local and is_short and self.question.wanted != "yes_or_no":
            return ""
        return super()._lead(pair)

    def _obvious(self, first: str, second: str) -> Relation | None:
        if first == second:
            return SAME
        if self._is_plain or not self._are_prose(first, second):
            return DIFFERENT
        by_text = settled(self._text(first), self._text(second), self.question)
        return by_text or super()._obvious(first, second)
