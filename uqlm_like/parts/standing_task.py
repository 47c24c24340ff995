"""The task that a system prompt sets for every message: to translate it, or to classify it."""

import functools
import re

from uqlm_like.evidence import Evidence
from uqlm_like.parts.options import options_in

# Only an order or a role counts. An assistant's prompt may mention either task in passing.
_ORDER = r"(?:^|[.!\n] *|\b(?:task|job) is to |\byou (?:will )?)(?:please )?"
_ROLE = r"\b(?:you are|you're|act as|du bist) (?:[\w-]+ ){1,4}"
_TRANSLATOR = re.compile(
    rf"{_ORDER}(?:translate|übersetze)\b(?! (?:your|the) (?:answer|repl|respons))"
    rf"|{_ROLE}(?:translat|übersetzer)|翻译成|是.{{0,8}}翻译",
    re.IGNORECASE,
)
_CLASSIFIER = re.compile(
    rf"{_ORDER}(?:classify|categori[sz]e|label|route|klassifiziere"
    rf"|(?:answer|reply|respond) (?:only )?with (?:only |exactly )?one)\b|{_ROLE}classifier|分类",
    re.IGNORECASE,
)
_CHARACTERS_READ = 400


@functools.lru_cache(maxsize=64)
def _task_in(system_prompt: str) -> str:
    opening = system_prompt[:_CHARACTERS_READ]
    if _TRANSLATOR.search(opening):
        return "Translate: "
    options = options_in(system_prompt) if _CLASSIFIER.search(opening) else ()
    if options and options[0].letter:
        return "".join(f"{option.letter}) {option.text}\n" for option in options)
    return f"Choose one of: {', '.join(option.text for option in options)}.\n" if options else ""


def prompt_with_task(evidence: Evidence, system_prompt: str | None) -> str:
    """The row's prompt, after the task that the system prompt sets for it, if any."""
    own = (each["data"]["content"] for each in evidence.messages or () if each["type"] == "system")
    texts = [text for text in (system_prompt, *own) if isinstance(text, str)]
    return _task_in("\n".join(texts)) + evidence.prompt if texts else evidence.prompt
