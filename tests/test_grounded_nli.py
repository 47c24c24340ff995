"""GroundedUQ and the support of claims, with the real NLI model."""

import pytest

from uqlm_like import BlackBoxUQ, GroundedUQ, LongTextUQ
from uqlm_like.local.nli import _find_labels

pytestmark = pytest.mark.real_models

DOCUMENTS = [
    "Returns are accepted within 30 days of delivery. Gift cards cannot be returned.",
    "The warranty lasts two years. Anna Berg hired Tomas Reed. Irene Joliot died in 1956.",
    "The X200 blender has six blades. Refunds go to the original payment method within five days "
    "after the warehouse receives the item. The blender weighs 4.2 kg.",
    '{"order": "A-1042", "carrier": "DHL", "gift_wrapped": false}',
]
HOW_LONG, GIFT_CARD = "How long do I have to return something?", "Can I return a gift card?"
CASES = [
    (HOW_LONG, "30 days", "supported"),
    (HOW_LONG, "Good news! You can send it back within thirty days [1].", "supported"),
    (GIFT_CARD, "No.", "supported"),
    ("Where is it?", "Order A-1042 is on its way with DHL.", "supported"),
    (HOW_LONG, "Returns are accepted within 60 days of delivery.", "contradicted"),
    (HOW_LONG, "Returns are not accepted within 30 days of delivery.", "contradicted"),
    (GIFT_CARD, "Of course!", "contradicted"),
    (GIFT_CARD, "Yes, within 30 days of delivery.", "contradicted"),
    ("Where is it?", "Order A-1042 is gift wrapped.", "contradicted"),
    (HOW_LONG, "We also run a loyalty program.", "unsupported"),
    ("Is there a fee?", "There is no restocking fee.", "unsupported"),
    (HOW_LONG, "Two years.", None),
    ("Tell me about the X200.", "It weighs 4.2 kg.", "supported"),
    (
        "How am I refunded?",
        "Refunds go to the original payment method within five days after the warehouse receives "
        "the item, minus a handling charge.",
        "unsupported",
    ),
    ("Who hired whom?", "Tomas Reed hired Anna Berg.", None),
    ("Who is she?", "Anna Berg hired Tomas Reed. She died in 1956.", None),
]


def test_right_answers_pass_and_wrong_ones_are_told_apart():
    questions, answers, verdicts = zip(*CASES, strict=True)
    result = GroundedUQ().score_sync(questions, answers, documents=[DOCUMENTS] * len(CASES))
    for row, verdict in zip(result, verdicts, strict=True):
        assert (row.confidence >= 0.5) == (verdict == "supported"), row
        assert verdict in (None, row.claims[-1].verdict), row


def test_minichecks_numbered_labels_are_understood():
    assert _find_labels("lytang/MiniCheck-RoBERTa-Large", {0: "0", 1: "1"}) == (1, None)
    assert _find_labels("checker", {0: "unsupported", 1: "supported"}) == (1, None)


def test_a_sample_about_someone_else_supports_nothing():
    answer = "Marie Curie was a physicist. She died in 1956. She loved cats. Hope this helps!"
    sample = "Marie Curie was a physicist. Irene Joliot was a chemist. She died in 1956."
    [row] = LongTextUQ().score_sync("Tell me about Marie Curie.", answer, [sample] * 2)
    assert [claim.confidence >= 0.5 for claim in row.claims] == [True, False, False]


def test_an_open_ended_answer_falls_with_a_contradicted_claim_and_not_with_its_order():
    def listed(*towns):
        return "Good towns to visit:\n" + "\n".join(f"{n}. {t}" for n, t in enumerate(towns, 1))

    life = "Ada Byron was a mathematician. She wrote notes on an engine. She died in {}."
    rows = BlackBoxUQ(scorers=["answer_support"]).score_sync(
        ["List some towns to visit.", "Write a biography of Ada Byron."],
        [listed("Lyon", "Porto", "Graz"), life.format(1901)],
        [[listed("Graz", "Lyon", "Porto")] * 2, [life.format(1852)] * 2],
    )
    assert [row.evidence.shape for row in rows] == ["open_ended"] * 2
    assert [row.confidence >= 0.5 for row in rows] == [True, False]
