"""The data that flows from collecting to scoring."""

import math
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python

from uqlm_like.errors import Unscorable
from uqlm_like.needs import LOGPROB_NEEDS, Need, prerequisites
from uqlm_like.text import answer_key

T = TypeVar("T")


class Record(BaseModel):
    """Immutable data that saves to strict JSON without loss."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


class Tokens(Record):
    """The tokens of one answer, without reasoning or the stop token. There is at least one."""

    texts: tuple[str, ...]
    logprobs: tuple[float, ...]
    alternatives: tuple[tuple[tuple[str, float], ...], ...] | None = None
    """For each token, the likeliest (text, logprob) choices, best first."""
    entropies: tuple[float, ...] | None = None
    """Exact next-token entropies, where the model gives them."""

    @property
    def total_logprob(self) -> float:
        return math.fsum(self.logprobs)

    @property
    def mean_logprob(self) -> float:
        return self.total_logprob / len(self.logprobs)


Span = tuple[int, int]


class Claim(Record):
    """One statement of the answer, and where its sentence lies in the text that is compared."""

    text: str
    start: int
    end: int
    context: tuple[Span, ...] = ()
    """The headings, lead-ins and rank that it stands under, and is checked with."""


Shape = Literal[
    "final_answer", "label", "open_ended", "fields", "declined", "small_talk", "no_answer"
]


class Parts(Record):
    """What kind of reply this is, and which parts of its `compared_text` matter."""

    shape: Shape
    answer: Span | None = None
    """The final answer, or the words that name the label."""
    statement: Span | None = None
    """The clause that gives the final answer."""
    is_worked: bool = False
    """Whether the text reasons its way to the answer, so that the rest of it is working."""
    label: str | None = None
    claims: tuple[Claim, ...] = ()
    """Those of an open-ended response."""
    wanted: tuple[str, ...] = ()
    """The paths of the fields that count, where the user named them."""
    content: str | None = None
    """The fields that count with their values, a line each."""
    value: str | None = None
    """The value of a JSON answer in which only one field counts."""


class Generation(Record):
    """One answer of the model: the greedy one or a sample."""

    text: str
    processed: str | None = None
    """The postprocessor's output, which is compared in place of `text`."""
    is_tool_call: bool = False
    fills_schema: bool = False
    """Whether this tool call is only the provider's way to give structured output."""
    structured: bool = False
    """Whether this is a tool call or JSON value, which agrees only with an equal one."""
    tokens: Tokens | None = None
    hidden_state: tuple[float, ...] | None = None
    truncated: bool = False
    """Whether the reply ran into the token limit, before its answer or after it."""
    refused: bool = False
    why_unfinished: str | None = None
    """Set if the reply was aborted, or cut off before its answer. It then counts as blank."""
    logprob_fault: str | None = None
    """Why the logprobs that came with the reply, or only their alternatives, were left out."""
    parts: Parts | None = None
    """None under compare="whole"."""

    @property
    def compared_text(self) -> str:
        return self.text if self.processed is None else self.processed

    @property
    def is_blank(self) -> bool:
        """Whether there is no answer here to agree with."""
        return self.refused or bool(self.why_unfinished) or not self.compared_text.strip()

    @property
    def identity(self) -> str:
        """Equal for answers that are the same without asking a model. Blank answers give ""."""
        if self.is_blank:
            return ""
        return self.compared_text.strip() if self.structured else answer_key(self.compared_text)

    @property
    def final_answer(self) -> str | None:
        """The label, or the part of the text that answers the question."""
        if self.parts is None or self.parts.answer is None or self.parts.label:
            return (self.parts.label or self.parts.value) if self.parts else None
        return self.compared_text[slice(*self.parts.answer)]

    @property
    def compared_identity(self) -> str:
        """The `identity` of `as_compared()`. For a final answer, it spares the copy."""
        if self.parts and self.parts.answer and not self.parts.content and not self.is_blank:
            return answer_key(self.final_answer or "")
        return self.as_compared().identity

    def as_compared(self) -> "Generation":
        """This reply as other replies are compared with it: its final answer, if it has one.

        A reply that declines, or gives no answer where one is due, is blank.
        """
        if self.parts and self.parts.content:
            return self.replace(processed=self.parts.content, structured=True, parts=None)
        if self.parts is None or self.parts.shape in ("open_ended", "fields", "small_talk"):
            return self
        return self.replace(processed=self.final_answer or "", structured=False, parts=None)


class Relation(Record):
    """How a premise bears on a hypothesis."""

    entails: bool
    entailment: float
    contradiction: float | None
    """None from a two-label model, which cannot tell contradiction from neutrality."""

    @property
    def noncontradiction(self) -> float:
        if self.contradiction is None:
            raise Unscorable("the NLI model has no contradiction label")
        return 1 - self.contradiction

    @property
    def closeness(self) -> float:
        """1 for entailment, a half for neutrality and 0 for contradiction, in expectation."""
        return (self.entailment + self.noncontradiction) / 2


SAME = Relation(entails=True, entailment=1.0, contradiction=0.0)
DIFFERENT = Relation(entails=False, entailment=0.0, contradiction=1.0)


class Clusters(Record):
    """The meaning cluster of each sample, numbered in order of first appearance."""

    of_samples: tuple[int, ...]
    of_answer: int | None
    """None when no sample means what the greedy answer means."""


class FieldDifference(Record):
    """A field in which a reference does not agree with the answer."""

    path: str
    value: Any
    """The reference's. None also where it lacks the field."""
    counts: bool
    """Whether the row's confidence depends on the field."""
    is_judged: bool = True
    """False for a free text that no model was asked about. It may mean the same."""


class Agreement(Record):
    """How far one reference, such as a sample, bears out the answer."""

    support: float = 0.0
    """For a final answer or a label, from 0 to 1. For fields, 1 if all that count agree."""
    overlap: float | None = None
    """The share of their words that the two texts have in common, apart from the question's."""
    disputes: tuple[Span, ...] = ()
    """The sentences beside the final answer that the reference contradicts."""
    claims: tuple[Relation, ...] = ()
    """For an open-ended text, how the reference bears on each of its claims."""
    fields: tuple[FieldDifference, ...] | None = None
    """The fields that differ. None for a reference of another shape, which supports no field."""


class Source(Record):
    """A document that an answer is meant to rest on."""

    text: str
    metadata: dict[str, Any] = Field(default_factory=dict)
    repeats: int | None = None
    """Only in a file, in place of the text: which of the file's earlier texts it is."""


class SourceCheck(Record):
    """One claim against the passage of the sources that bears on it most."""

    claim: Claim
    document: int
    """The position of the passage's document among the row's sources."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """That document's. For a source in the prompt, the role and the position of its message."""
    passage: str
    relation: Relation
    found_terms: int
    missing_terms: int
    """How many of the claim's content words are in the sources, and how many are not."""
    missing_values: tuple[str, ...] = ()
    """The claim's numbers, dates and times that the passage lacks."""
    missing_names: tuple[str, ...] = ()
    has_strange_clause: bool = False
    """Whether a clause of the claim has no word in common with the sources."""
    has_insertion: bool = False
    """Whether the claim copies the passage but for one phrase, which the sources lack."""
    is_negated: bool = False


class PeerAnswer(Record):
    """What another model answered to the same prompt."""

    reply: Generation | None = None
    failure: str | None = None
    """Why there is no reply, or why it cannot be compared."""
    declined: bool = False
    is_own_model: bool = False
    """Whether a fallback made this the model that gave the answer, so that it has no vote."""
    key: dict[str, Any] = Field(default_factory=dict)
    """The model and the settings that made it. Empty for an answer that was given."""

    @property
    def has_answered(self) -> bool:
        return self.reply is not None and not (self.failure or self.declined or self.is_own_model)

    @staticmethod
    def purpose_of(name: str) -> str:
        """What a peer's requests are billed under."""
        return f"peer {name}"


class Verdict(Record):
    """What one judge said of the answer."""

    judge: str
    """Equal only for the same model under the same instructions."""
    reply: Generation


class Usage(Record):
    """What one row cost: the requests that were answered, and their tokens."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    by_purpose: dict[str, tuple[int, int, int]] = {}
    """The same three numbers for each purpose, such as "answer", "sample" or a judge's name."""

    def charged_to(self, purpose: str) -> "Usage":
        spent = (self.requests, self.input_tokens, self.output_tokens)
        return self.replace(by_purpose={purpose: spent})

    def __add__(self, other: "Usage") -> "Usage":
        parts = dict(self.by_purpose)
        for purpose, (requests, read, written) in other.by_purpose.items():
            had = parts.get(purpose, (0, 0, 0))
            parts[purpose] = (had[0] + requests, had[1] + read, had[2] + written)
        return Usage(
            requests=self.requests + other.requests,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            # Sorted, so that a saved row does not depend on which reply came first.
            by_purpose=dict(sorted(parts.items())),
        )


_NOTHING_SPENT = Usage()
Table = tuple[tuple[Relation, ...], ...]


class Evidence(Record):
    """Everything collected about one prompt."""

    prompt: str
    """The prompt's text; for a conversation, the last thing the user said."""
    messages: tuple[dict[str, Any], ...] | None = None
    """The whole prompt as LangChain message dictionaries, unless it was a plain string."""
    documents: tuple[Source, ...] | None = None
    """The sources that the caller gave. With None, the sources are those in the prompt."""
    model: str | None = None
    answer: Generation | None = None
    greedy: bool | None = None
    """False when the model would not take temperature 0; None for an answer that was given."""
    samples: tuple[Generation, ...] = ()
    samples_asked: int = 0
    """Failed ones included, so that later samples never repeat an earlier one's seed."""
    samples_lost: int = 0
    """How many of the samples that the row should have are missing because requests failed."""
    clusters: Clusters | None = None
    relations: tuple[tuple[Relation, Relation], ...] | None = None
    """For each sample: sample to answer, and answer to sample."""
    sample_relations: Table | None = None
    """For each sample as premise, each sample as hypothesis."""
    similarities: tuple[float, ...] | None = None
    """For each sample, the cosine of its embedding and the answer's."""
    bert_scores: tuple[float, ...] | None = None
    """For each sample, its BERTScore F1 with the answer."""
    agreements: tuple[Agreement, ...] | None = None
    """For each sample, how far it bears out the answer."""
    claims: tuple[Claim, ...] | None = None
    support: Table | None = None
    """For each claim, how each sample bears on it."""
    source_checks: tuple[SourceCheck, ...] | None = None
    """One for each claim that asserts something."""
    peers: dict[str, PeerAnswer] | None = None
    """By the peer's name."""
    peer_agreements: dict[str, Agreement] | None = None
    """For each peer that has answered, how far it bears out the answer."""
    peer_support: dict[str, tuple[Relation, ...]] | None = None
    """For each peer that has answered, how it bears on each claim."""
    p_true: float | None = None
    verdicts: dict[str, Verdict] | None = None
    """By the judge's name."""
    extra: dict[str, Any] = Field(default_factory=dict)
    """The pieces that have no field of their own, as JSON data. Read them with `piece`."""
    keys: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """What made each piece, which decides whether a later run may reuse it."""
    unfinished: dict[str, Generation] | None = None
    """Paid replies towards a piece that is not whole yet, by a digest of their request."""
    usage: Usage = Field(default_factory=lambda: _NOTHING_SPENT)
    failures: dict[str, str] = Field(default_factory=dict)
    """Why a piece is missing, by the name of its `Need`, or "answer"."""

    def piece(self, name: str) -> Any:
        """The piece of evidence with that name, or None."""
        return vars(self)[name] if name in vars(self) else self.extra.get(name)

    def with_piece(self, name: str, value: Any, key: dict[str, Any] | None) -> "Evidence":
        """A copy with this piece and its key. None removes either."""

        def updated(entries: dict[str, Any], entry: Any) -> dict[str, Any]:
            changed = {**entries, str(name): entry}
            return {n: changed[n] for n in sorted(changed) if changed[n] is not None}

        if name in vars(self):
            return self.replace(**{str(name): value}, keys=updated(self.keys, key))
        data = to_jsonable_python(value)
        return self.replace(extra=updated(self.extra, data), keys=updated(self.keys, key))

    def has(self, need: str) -> bool:
        """Whether that piece of evidence is here. Samples are not if most of them were lost."""
        tokens = self.answer.tokens if self.answer else None
        match need:
            case Need.LOGPROBS:
                return tokens is not None
            case Need.TOP_LOGPROBS:
                return tokens is not None and tokens.alternatives is not None
            case Need.HIDDEN_STATE:
                return self.answer is not None and self.answer.hidden_state is not None
            case Need.SAMPLES:
                return len(self.samples) >= max(1, self.samples_lost)
            case Need.SAMPLE_LOGPROBS:
                answered = [sample for sample in self.samples if not sample.is_blank]
                return bool(answered) and all(sample.tokens for sample in answered)
            case _:
                return self.piece(need) is not None

    def can_have(self, need: str) -> bool:
        """Whether all that `need` rests on is here."""
        return all(map(self.has, prerequisites(need)))

    def why_missing(self, need: str) -> str:
        """The reason that `has(need)` is false."""
        for base in prerequisites(need):
            if not self.has(base):
                return self.why_missing(base)
        if need in LOGPROB_NEEDS:
            replies = self.samples if need == Need.SAMPLE_LOGPROBS else (self.answer,)
            for reply in replies:
                if reply and reply.logprob_fault:
                    return reply.logprob_fault
        return self.failures.get(need, f"there are no {need.replace('_', ' ')} for this row")

    @property
    def response(self) -> Generation:
        """The greedy answer. Raises `Unscorable` where there is none worth scoring."""
        if self.answer is None or "answer" in self.failures:
            raise Unscorable(self.failures.get("answer", "there is no answer"))
        if self.answer.refused:
            raise Unscorable("the provider refused to answer")
        if self.answer.why_unfinished:
            raise Unscorable(self.answer.why_unfinished)
        if self.answer.is_blank:
            cause = " (it was cut off by the token limit)" if self.answer.truncated else ""
            after = " after postprocessing" if self.answer.text.strip() else ""
            raise Unscorable(f"the answer is empty{after}{cause}")
        return self.answer

    @property
    def peer_replies(self) -> dict[str, Generation]:
        """By name, the answers of the peers that have a vote."""
        peers = (self.peers or {}).items()
        return {name: peer.reply for name, peer in peers if peer.reply and peer.has_answered}

    @property
    def shape(self) -> Shape | None:
        """The kind of answer that the response is. None under compare="whole"."""
        return self.answer.parts.shape if self.answer and self.answer.parts else None

    @property
    def tokens(self) -> Tokens:
        """The greedy answer's tokens. Raises `Unscorable` where there are none."""
        return self.require(self.response.tokens, Need.LOGPROBS)

    def require(self, piece: T | None, need: str) -> T:
        """`piece`, or `Unscorable` with the reason why `need` was not met."""
        if piece is None:
            raise Unscorable(self.why_missing(need))
        return piece
