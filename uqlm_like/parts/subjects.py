"""Putting a name in the place of a pronoun, so that a sentence can be checked on its own.

The rules are those of English. A sentence in another language is left as it is.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from uqlm_like.parts.terms import is_function_word

_NAME = r"[A-ZÀ-Þ][\w'’.&-]*(?: (?:(?:de|van|von|der|da|of|bin|al|&) )?[A-ZÀ-Þ][\w'’.&-]*){0,5}"
# "In 1903, ", "Born in Warsaw, " or "However, " may come before the subject.
_OPENER = re.compile(
    r"(?:(?:In|On|At|After|Before|During|By|From|Since|As|With|Despite|Following|Born|When|While"
    r"|Although|According)\b[^,]{0,80}|However|Today|Later|Then|Also|Overall|[A-Z]\w+ly), (?!\d)"
)
_NOUN_PHRASE = re.compile(
    r"(?:The|Our|Your|A|An|the|our|your)(?: [\w&-]+){1,4}?(?=,|['’]s| \(| (?:is|are|was|were|has|"
    r"have|had|can|will|may|must|does|do|did|also|[a-z]+(?:ed|[^su\W]s))\b)"
)
_SUBJECT_NAME = re.compile(rf"[*_\"“]*({_NAME})")
_OTHER_PERSON = re.compile(rf"\b([a-z]+),? ({_NAME})")
_OTHER_THING = re.compile(r" (?:(?:an?|the|its|this|y?our) |[A-Z`\"“])")
_BEFORE_A_THING = frozenset(["in", "at", "on", "of", "from", "near", "the", "a", "an"])
_PERSONAL = re.compile(r"\b(?:(?P<subject>[Ss]?[Hh]e)|[Hh]is|Her)\b(?!['’])")
_IMPERSONAL = re.compile(r"(?:(?P<subject>[Ii]t|[Tt]hey)|[Ii]ts|[Tt]heir)\b(?!['’])")
_PLURAL = re.compile(r"(?:\w+|[a-z ]+)[^isu]s")
_EMPTY_IT = re.compile(r"[Ii]t (?:\w+ ){1,4}(?:to|that|whether|if)\b")


class Reading(NamedTuple):
    """A sentence with its subject."""

    text: str
    """The sentence, with the likeliest subject in the place of its pronoun."""
    original: str
    subject: str = ""
    """The words that were put in, if any."""
    rivals: tuple[str, ...] = ()
    """Other people whom the pronoun may mean, since they were named just before it."""
    is_person: bool = False
    is_certain: bool = False
    """Whether nothing else was named that the pronoun could mean."""

    @classmethod
    def of(cls, sentence: str) -> "Reading":
        return cls(sentence, sentence)

    def against(self, passage: str) -> str:
        """The words to check against a passage.

        If that names a rival, the pronoun stays: the NLI model knows who can be "he" or "she".
        """
        return self.original if any(rival in passage for rival in self.rivals) else self.text


def with_subjects(sentences: Iterable[str]) -> list[Reading]:
    """A pronoun is taken to mean the subject of the latest sentence that names one."""
    readings = []
    person, thing = "", ""
    rivals: tuple[str, ...] = ()
    has_other_thing = False
    settled = ""  # the pronoun that is known to mean `person`
    for sentence in sentences:
        if not sentence or sentence.startswith("```"):
            readings.append(Reading.of(sentence))
            continue
        opener = _OPENER.match(sentence)
        start = opener.end() if opener else 0
        subject, is_name = _subject_at(sentence, start)
        personal = _PERSONAL.search(sentence, 0, start + len("She "))
        impersonal = _IMPERSONAL.match(sentence, start)
        if personal and person and not is_name:
            gender = "she" if personal[0].lower() in ("she", "her") else "he"
            if settled and gender != settled:  # the text has turned to somebody else
                person, rivals = (rivals[-1] if rivals else ""), ()
            doubts = () if settled else rivals
            named = _replaced(sentence, personal, person)
            is_certain = bool(person) and not doubts
            readings.append(named._replace(rivals=doubts, is_person=True, is_certain=is_certain))
            settled, thing = gender, ""
        elif impersonal and _can_mean(impersonal, thing):
            named = _replaced(sentence, impersonal, thing)
            readings.append(named._replace(is_certain=not has_other_thing))
        else:
            readings.append(Reading.of(sentence))
            thing, has_other_thing = subject, False
            if not is_name:  # "The actor" may be who was named, or somebody else
                person = person if not subject or subject[4:].islower() else ""
            elif not set(subject.split()) <= set(person.split()):
                person, settled = subject, ""
        has_other_thing |= _OTHER_THING.search(sentence, start + len(subject)) is not None
        rivals = tuple(name for name in _people_in(sentence) if name not in person)
    return readings


def standing_alone(sentences: Sequence[str]) -> list[str]:
    """Each sentence with its subject, or after the sentence before it where that is unclear."""
    return [
        f"{sentences[place - 1]} {reading.original}" if reading.rivals else reading.text
        for place, reading in enumerate(with_subjects(sentences))
    ]


def subject_of(sentence: str) -> str:
    """The name or the noun phrase that opens a sentence. It is empty where there is none."""
    return _subject_at(sentence, 0)[0]


def _subject_at(sentence: str, start: int) -> tuple[str, bool]:
    """The words that open the main clause, if they name something, and whether they are a name."""
    if phrase := _NOUN_PHRASE.match(sentence, start):
        return phrase[0][0].lower() + phrase[0][1:], False
    if (name := _SUBJECT_NAME.match(sentence, start)) and not is_function_word(name[1].split()[0]):
        return re.sub(r"['’]s$|\.$", "", name[1]), True
    return "", False


def _can_mean(pronoun: re.Match[str], thing: str) -> bool:
    if pronoun[0].lower().startswith("the"):
        return thing.endswith("s")
    is_plural = _PLURAL.fullmatch(thing)
    return bool(thing) and not is_plural and not _EMPTY_IT.match(pronoun.string, pronoun.start())


def _people_in(sentence: str) -> list[str]:
    found = _OTHER_PERSON.findall(sentence)
    return [name.rstrip(".") for before, name in found if before not in _BEFORE_A_THING]


def _replaced(sentence: str, pronoun: re.Match[str], subject: str) -> Reading:
    if not subject:
        return Reading.of(sentence)
    words = subject if pronoun["subject"] else f"{subject}'s"
    words = words if pronoun.start() else words[0].upper() + words[1:]
    text = sentence[: pronoun.start()] + words + sentence[pronoun.end() :]
    return Reading(text, sentence, subject)
