"""Answers of about 300 words with wrong facts planted in a third of their sentences.

Each case is a prompt, a list of (sentence, is_right), and samples that state only right facts.
"""

import random
import re

from recordings import read_jsonl

WORDS = 300
_DETAIL = re.compile(r"\b\d{2,4}\b|(?<= )[A-Z][a-z]+ [A-Z][a-z]+\b")
_ONE_SENTENCE = re.compile(r"[A-Z][^.?!]*\w{3}\.")
TOWNS = ("Lyon", "Porto", "Graz", "Leeds", "Turin", "Ghent", "Bergen", "Krakow", "Malmo", "Basel")
YEARS = tuple(range(1901, 1960))
COUNTS = ("two", "three", "four", "five", "six", "seven")
# One fact a line: its possible details, and three ways to state it.
LIFE = (
    (
        TOWNS,
        "{name} was born in {}, the youngest daughter of a family of cloth merchants.",
        "The last child of a family in the cloth trade, {name} came into the world in {}.",
        "{name} was a native of {}, where her parents sold cloth, and was their youngest daughter.",
    ),
    (
        ("violin", "cello", "flute", "piano", "harp"),
        "As a child she learned to play the {} and performed at local concerts.",
        "Her childhood was filled with {} lessons, and she played at concerts in the area.",
        "She took up the {} when she was young, giving concerts locally.",
    ),
    (
        ("chemistry", "geology", "astronomy", "botany", "mathematics"),
        "At university she studied {}, and she graduated at the top of her class.",
        "She earned a university degree in {}, finishing first in her year.",
        "No one in her class did better than she did in her {} degree.",
    ),
    (
        YEARS,
        "She received her doctorate in {} for a thesis on methods of measurement.",
        "Her doctoral thesis, which dealt with methods of measurement, was accepted in {}.",
        "In {} a dissertation on measuring techniques earned her a PhD.",
    ),
    (
        TOWNS,
        "Her first job was as a laboratory assistant at a small institute in {}.",
        "She began her career in {}, assisting in the laboratory of a small institute.",
        "A small institute in {} gave her a first position, as a lab assistant.",
    ),
    (
        ("doctor", "painter", "lawyer", "sailor", "printer"),
        "She married a {} whom she had met on a walking holiday in the Alps.",
        "On a hiking trip in the Alps she met her future husband, who was a {}.",
        "Her husband was a {}; the two had met while on a walking holiday in the Alps.",
    ),
    (
        COUNTS,
        "The couple had {} children, all of whom went on to become teachers.",
        "She and her husband raised {} children, and each of them became a teacher.",
        "There were {} children from the marriage, who all took up teaching.",
    ),
    (
        ("nurse", "translator", "driver", "cook", "radio operator"),
        "During the war she left research for a time and served as a {}.",
        "The war interrupted her research, and she spent it working as a {}.",
        "She put science aside in wartime to serve as a {}.",
    ),
    (
        ("Chile", "Iceland", "Kenya", "Nepal", "Canada"),
        "She led a long expedition to {}, where she gathered thousands of specimens.",
        "Thousands of specimens were collected on the lengthy expedition that she led to {}.",
        "As the leader of a long expedition to {}, she brought back specimens by the thousand.",
    ),
    (
        ("thermometer", "microscope", "compass", "barometer", "balance"),
        "She is best known for inventing a new kind of {} for use in the field.",
        "Her fame rests chiefly on a new type of field {} that she invented.",
        "The invention for which she is most remembered is a novel {} for fieldwork.",
    ),
    (
        YEARS,
        "In {} she became the first woman to hold a professorship at her university.",
        "Her university had never had a female professor until she was appointed in {}.",
        "She was made a professor in {}, the first woman at her university to be one.",
    ),
    (
        COUNTS,
        "She wrote {} books, which were translated into many languages and widely read.",
        "Her {} books found a wide readership and appeared in many languages.",
        "She was the author of {} widely read books, with translations into many languages.",
    ),
    (
        ("Russian", "Spanish", "Greek", "Arabic", "Japanese"),
        "She spoke fluent {}, which she had taught herself from old newspapers.",
        "Using old newspapers, she taught herself {} until she was fluent.",
        "She was a self-taught and fluent speaker of {}, learned from old newspapers.",
    ),
    (
        ("chess", "sailing", "gardening", "photography", "beekeeping"),
        "Outside of her work, her greatest passion throughout her life was {}.",
        "Away from work, she loved {} more than anything else all her life.",
        "Her favourite lifelong hobby was {}.",
    ),
    (
        ("gold", "silver", "bronze"),
        "The national academy honoured her achievements by awarding her its {} medal.",
        "For her achievements she received the {} medal of the national academy.",
        "Her work was recognised with a {} medal from the national academy.",
    ),
    (
        ("library", "hospital", "school", "museum", "theatre"),
        "She used most of her savings to found a {} in her home town.",
        "Most of what she had saved went into establishing a {} in the town of her birth.",
        "Her home town has a {} that she founded with the bulk of her savings.",
    ),
    (
        TOWNS,
        "After she retired, she moved to {} and lived there quietly with her sister.",
        "She spent a quiet retirement in {}, sharing a house with her sister.",
        "In retirement she settled down quietly with her sister in {}.",
    ),
    (
        ("pneumonia", "cancer", "a stroke", "influenza", "malaria"),
        "She died of {} at home, shortly after she had completed the writing of her memoirs.",
        "Soon after finishing her memoirs, she passed away at home from {}.",
        "Her death, at home and not long after her memoirs were complete, was caused by {}.",
    ),
    (
        ("crater", "street", "glacier", "ship", "comet"),
        "Many years after her death, a {} was named after her in recognition of her work.",
        "Long after she died, her work was recognised when a {} was given her name.",
        "A {} now bears her name, a tribute to her work paid many years after she died.",
    ),
    (
        TOWNS,
        "Her letters and notebooks are now kept in the city archive of {}.",
        "The municipal archive in {} holds her notebooks and correspondence today.",
        "Today her notebooks and letters can be found in {}, in the city's archive.",
    ),
)


def biography(draw, samples, facts):
    """One subject throughout, with pronouns; no sample has the answer's wording."""
    name = (
        f"{draw.choice(['Ines', 'Marta', 'Olga'])} {draw.choice(['Verhal', 'Dunmore', 'Kastel'])}"
    )
    answer, told = [], [[] for _ in range(samples)]
    for details, own, *others in LIFE[:facts]:
        right, wrong = draw.sample(details, 2)
        is_right = draw.random() > 1 / 3
        answer.append((own.format(right if is_right else wrong, name=name), is_right))
        for sample in told:
            sample.append(draw.choice(others).format(right, name=name))
    texts = [" ".join([first, *draw.sample(rest, len(rest))]) for first, *rest in told]
    return f"Write a biography of {name}.", answer, texts


def digest(draw, samples, records):
    """GPT-3.5's right answers to many questions, run together. Its own samples may differ."""
    details = {r["id"]: _details_of(r) for r in records}
    answer, told = [], []
    for record in draw.sample(records, len(records)):
        if sum(len(sentence.split()) for sentence, _ in answer) > WORDS - 10:
            break
        text, is_right = record["greedy"]["text"].strip(), draw.random() > 1 / 3
        if not is_right:
            detail = details[record["id"]][0]
            alike = [d for own in details.values() for d in own if d.isdigit() == detail.isdigit()]
            text = text.replace(detail, draw.choice([d for d in alike if d not in text]))
        answer.append((text, is_right))
        told.append([sample["text"].strip() for sample in record["samples"]])
    texts = [" ".join(own[n] for own in draw.sample(told, len(told))) for n in range(samples)]
    return "Tell me some trivia.", answer, texts


def _details_of(record):
    found = _DETAIL.findall(record["greedy"]["text"])
    return [detail for detail in found if detail.lower() not in record["question"].lower()]


def cases(data, kind, count, samples, seed, facts=None):
    draw = random.Random(seed)
    if kind == "biographies":
        return [biography(draw, samples, facts) for _ in range(count)]
    records = [
        record
        for record in read_jsonl(data / "recorded" / "gpt35_nq.jsonl")
        if record["correct"]
        and _details_of(record)
        and _ONE_SENTENCE.fullmatch(record["greedy"]["text"])
    ]
    return [digest(draw, samples, records) for _ in range(count)]


def as_rows(cases):
    """The arguments of `score`."""
    return {
        "prompts": [prompt for prompt, _, _ in cases],
        "responses": [" ".join(text for text, _ in answer) for _, answer, _ in cases],
        "sampled_responses": [samples for _, _, samples in cases],
    }
