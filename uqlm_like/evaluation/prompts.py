"""The paper's question prompts, and the labelled examples that P(True) is shown."""

from collections.abc import Iterable, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from uqlm_like.evaluation.questions import Question
from uqlm_like.row import Row
from uqlm_like.settings import PTrueExample

INSTRUCTION = "Give just the answer to the question, in as few words as you can."
# No provider is sent a message's response_metadata.
_EXAMPLE = {"is_example": True}


def question_prompt(
    question: str,
    shots: Sequence[Question] = (),
    instruction: str | None = INSTRUCTION,
    context: str = "",
) -> list[BaseMessage]:
    """The instruction, the context, the answered examples as chat turns, and the question.

    The last message is the bare question, as that is what the NLI model and the judges read.
    """
    messages: list[BaseMessage] = [SystemMessage(instruction)] if instruction else []
    if context:
        messages.append(SystemMessage(context))
    for shot in shots:
        messages.append(HumanMessage(shot.text, response_metadata=_EXAMPLE))
        messages.append(AIMessage(shot.answers[0], response_metadata=_EXAMPLE))
    messages.append(HumanMessage(question))
    return messages


def p_true_examples(rows: Iterable[Row], correct: Iterable[bool | None]) -> list[PTrueExample]:
    """The model's own graded answers, with their samples, as `p_true_examples`.

    Rows without an answer, samples or a label are passed over. Never evaluate on these rows.
    """
    return [
        PTrueExample(
            question=row.prompt,
            samples=tuple(sample.compared_text for sample in row.evidence.samples),
            answer=answer.compared_text,
            correct=bool(mark),
        )
        for row, mark in zip(rows, correct, strict=True)
        if (answer := row.evidence.answer) and not answer.is_blank
        if row.evidence.samples and mark is not None
    ]
