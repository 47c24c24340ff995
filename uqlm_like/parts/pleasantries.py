"""Telling the sentences that assert nothing: greetings, thanks, lead-ins and offers of help.

A sentence is a pleasantry only if all of it is. Taking a statement for one would let it pass
unchecked, so a sentence in doubt, or in another language, counts as a statement.
"""

import functools
import re

from uqlm_like.parts.language import FUNCTION_WORDS, language_of
from uqlm_like.parts.wording import is_unspaced, stems_of
from uqlm_like.text import cached_if_short

_TOPIC = r"(?: (?:about|with|on|regarding|for) [^\d,;:]{1,60})?"
_ADDRESS = r"(?: (?:there|again|everyone|all|friend|too))?"
_HELP = r"(?:help|assist|be of (?:help|assistance|service))(?: (?:you|out))*"
_WHOLE_CLAUSES = [
    # Greetings and farewells
    rf"(?:hi|hello|hey|greetings|howdy|good (?:morning|afternoon|evening|day|night)){_ADDRESS}",
    r"(?:good ?bye|bye|take care|cheers|see you(?: soon| later| next time)?|(?:best|kind) regards)",
    r"(?:good|best of) luck[^\d]{0,40}|(?:have|enjoy) (?:an?|your|the rest of your) (?:\w+ ){0,2}"
    r"(?:day|evening|night|weekend|week|trip|time|one)(?: too| ahead)?",
    r"happy \w+ing|welcome(?: back)?|enjoy(?: your(?: new)? \w+)?",
    r"(?:it's |it is |it was )?(?:nice|good|great|lovely|pleased) (?:to (?:meet|hear from|see) you"
    r"|(?:chatting|talking) (?:with|to) you)(?: too)?|(?:and )?how (?:are|about) you[^\d]{0,20}",
    r"i(?:'m| am) (?:doing )?(?:well|fine|good|great)|(?:you|same to you) too",
    # Thanks, apologies and praise
    rf"(?:many )?(?:thanks|thank you)(?: (?:so|very) much| a lot)?{_TOPIC}",
    r"you(?:'re| are) (?:very |most |so )?welcome|(?:it's |it was )?(?:my|a) pleasure|any ?time",
    r"no (?:problem|worries)(?: at all)?|not at all a problem|don't mention it",
    r"(?:i(?:'m| am) )?(?:so |very |really )?sorry(?: to hear (?:that|this|about [^\d]{1,40})"
    r"| (?:for|about) (?:the|any|that)(?: \w+)?)?|(?:i apologi[sz]e|(?:my )?apologies)"
    r"(?: for (?:the|any) \w+)?",
    r"(?:(?:i|we) (?:\w+ly )?apologi[sz]e|(?:i(?:'m| am) |we(?:'re| are) )?sorry) for (?:the|any) "
    r"\w+(?: (?:(?:this|that|it) (?:may |might )?(?:has |have )?)?caused?(?: you)?)?",
    r"(?:(?:that|this)(?:'s| is) |what )?(?:an? )?(?:really |very )?(?:great|good|excellent"
    r"|interesting|fascinating|fun|nice|fantastic|tricky|wonderful|classic|fair) (?:\w+ )?question",
    r"sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|alright|all right|got it|well|ah|oh"
    r"|hmm+|great|understood|i see|i understand|gladly|here you go|wonderful|awesome|perfect"
    r"|excellent|fantastic|congratulations|well done"
    r"|(?:nice|good|great) (?:try|job|work|effort|one)",
    # Sympathy
    r"(?:i(?:'m| am) )?(?:so |very |really )?sorry (?:to hear|(?:that )?you(?:'re| are|'ve been)? "
    r"(?:having|had|experienc\w+|feel\w*))\b[^\d]{0,80}",
    r"i (?:\w+ly )?(?:understand|know|realize|can imagine|appreciate) (?:how \w+ing\b[^\d]{0,60}"
    r"|(?:that )?(?:this|that|it) (?:is|can be|must be|may be) (?:\w+ )?\w+ing"
    r"|your (?:concerns?|frustration|patience|understanding|question))",
    r"(?:that|this) (?:must be|sounds) (?:really |very |so )?(?:\w+ing|hard|difficult|stressful)",
    r"(?:good|great|bad) news|(?:don't|no need to) worry",
    # Offers of help
    r"(?:i(?:'m| am|'d be| would be|'ll be) )?(?:always |more than |so |just )?(?:happy|glad|here"
    rf"|delighted|pleased) (?:to|(?:that )?i (?:could|was able to)) {_HELP}{_TOPIC}",
    r"(?:i(?:'m| am) )?(?:so )?(?:glad|happy) (?:to hear (?:it|that)|you (?:asked|liked? it|found"
    r" (?:it|that|this) \w+)|(?:it|that) (?:helped|worked|was \w+ful)"
    r"|it(?:'s| is) (?:sorted|working|resolved|fixed)(?: now)?)",
    rf"i can (?:certainly |definitely )?{_HELP}(?: with (?:that|this))?",
    r"(?:i )?hope (?:this|that|it|you)\b[^\d]{0,80}",
    r"(?:please |just |and )?(?:let me know|(?:feel free|(?:don't|do not) hesitate) to (?:ask|reach"
    r" out|let me know|come back|get in touch))[^\d]{0,120}",
    r"(?:if|should) (?:you (?:have|need|want|would like)|you'd like|there(?:'s| is| are))"
    r" (?:any(?:thing)?|more|further|other|additional|help|to know more)\b"
    r"(?:(?! (?:it|they|we|there)(?:'s|'re| is| are| costs?)\b)[^\d]){0,80}|just ask",
    r"(?:is there (?:anything|something)|anything else|(?:would|do) you (?:like|want|need|have any)"
    r"|(?:how|what)(?: else)? (?:can|may) i|can i help|shall i|want me to|what would you like"
    r"|what(?:'s| is) your question|what do you need|(?:and )?i'll do my best"
    r"|what's on your mind|does (?:that|this) (?:help|answer|make sense))\b.{0,120}",
    # Lead-ins
    r"(?:let me|let's|let us) (?:think|see|check|explain|help|solve|work|break|look|go through"
    r"|figure|calculate|find|take a look|walk)\b[^\d:=]{0,60}",
    r"here(?:'s| is| are) (?:the|an?|your|my|some|what|how) (?:\w+ )?(?:answer|solution|information"
    r"|explanation|breakdown|summary|overview|details|i (?:found|know)|to solve it|it works)"
    r"(?: you (?:asked for|requested|need)| to your question)?",
    r"as an ai(?: language model| assistant)?|to answer your question",
    # German
    r"hallo|guten (?:tag|morgen|abend)|(?:sehr )?gerne?(?: geschehen| doch)?|natürlich|klar"
    r"|selbstverständlich|bitte(?: schön| sehr)?|kein problem|keine ursache|tschüss|auf wiedersehen"
    r"|(?:vielen dank|danke(?: schön)?)(?: für [^\d]{1,40})?|(?:das ist )?(?:eine )?gute frage"
    r"|ich hoffe|das hilft[^\d]{0,30}|ich helfe (?:\w+ )?gerne?(?: weiter)?|(?:es )?tut mir leid"
    r"|(?:wie |womit )?kann ich [^\d]{0,50}(?:helfen|tun)|(?:einen )?schönen tag(?: noch)?"
    r"|(?:wenn|falls) (?:sie|du) (?:noch )?(?:weitere )?fragen ha\w+|(?:lass|lassen sie) es mich"
    r" wissen|(?:frag|fragen sie|melde dich|melden sie sich) (?:gerne?|einfach)"
    r"|(?:hast du|haben sie) (?:noch )?(?:weitere )?fragen",
    # French and Spanish
    r"bonjour|salut|merci(?: beaucoup)?|de rien|avec plaisir|bien sûr|je vous en prie|au revoir"
    r"|hola|(?:muchas )?gracias|de nada|por supuesto|claro|con gusto|adiós",
    # Chinese
    r"[你您]好[呀啊]?|好的|当然(?:可以)?|没问题|不客气|不用谢|别客气|再见|(?:很|非常)?抱歉|对不起"
    r"|(?:谢谢|感谢)(?:[你您]的?\D{0,6})?|(?:这是一?个)?(?:很)?好的?问题|希望\D{0,16}帮\D{0,6}"
    r"|很高兴\D{0,12}|如果?[你您]?还?有\D{0,8}问题|(?:请|欢迎)?随时\D{0,8}|祝[你您]\D{0,10}"
    r"|(?:请问)?还?有什么\D{0,10}帮\D{0,6}",
]
_PLEASANT = re.compile("|".join(_WHOLE_CLAUSES), re.IGNORECASE)
# Only a name may follow these in any case: "Hello, Maria!" or "Hi, this is Ada."
_GREETING_BY_NAME = re.compile(
    r"\W*(?:Hi|Hello|Hey|Dear|Hallo|Thanks|Thank you|You're welcome),? (?:[Tt]his is |I'm |I am )?"
    r"[A-Z][a-z]+(?:[.!,]|$)"
)
_CLAUSE = re.compile(r"(?:[^,;:.!?\u2013\u2014，。！？：；\n]|(?<=\w)[.,:](?=\w))+")
_BREAK = re.compile(r" - | (?=but |because )")
# A clause above may end in any words. Beside the user's own, only these leave it empty of content.
_COURTESIES = """able additional again along answer answers anytime anything ask assistance away
    chat clarification concerns day details discuss else experience explore find free further give
    glad going happening having hear helpful helps information inconvenience issue issues just kind
    know learn learning let like look looking message more need needs new now other patience problem
    provide query question questions ready reaching really request right share situation soon
    something sorry specific start support talk tell things today together topic trouble try useful
    want way work best future goes"""
_ROOTS = ("apolog", "concern", "experienc", "feel", "frustrat", "confus", "annoy", "disappoint")
_DECORATION = re.compile(r"^[\W_]+|[\W_]+$")
# "Shall I apply your 50% discount?" is polite, and promises a discount all the same.
_OFFER = re.compile(
    r"\b(?:the|an?|y?our|with|for) (?:free(?! time)|complimentary)\b|\d ?%|[$€£]\d", re.IGNORECASE
)


def makes_an_offer(text: str) -> bool:
    """Whether a text names a price, a percentage or something that is free."""
    return _OFFER.search(text) is not None


def _is_pleasant(clause: str) -> bool:
    words = _DECORATION.sub("", clause[:400]).replace("\u2019", "'")
    return not words or bool(_PLEASANT.fullmatch(words) and not makes_an_offer(clause))


@cached_if_short
def pleasant_opening(sentence: str) -> int:
    """How many characters of pleasantries a sentence starts with, as in "Sure, it is Lima"."""
    named = _GREETING_BY_NAME.match(sentence)
    for clause in _CLAUSE.finditer(sentence, named.end() if named else 0):
        start = clause.start()
        for piece in _BREAK.split(clause[0]):
            start = sentence.index(piece, start)
            if not _is_pleasant(piece):
                return start + len(piece) - len(piece.lstrip())
    return len(sentence)


@functools.cache
def _courteous_stems() -> frozenset[str]:
    in_clauses = re.sub(r"\\\w", " ", " ".join(_WHOLE_CLAUSES))
    return stems_of(f"{in_clauses} {_COURTESIES} {' '.join(FUNCTION_WORDS['en'])}")


def content_of(pleasantries: str, prompt: str) -> list[str]:
    """The stems of what polite words carry that is new, as in "Would you like to try aspirin?"."""
    if language_of(f"{prompt[:500]} {pleasantries}") != "en" or is_unspaced(pleasantries):
        return []
    greeting = _GREETING_BY_NAME.match(pleasantries)
    added = stems_of(pleasantries[greeting.end() if greeting else 0 :]) - stems_of(prompt)
    return [each for each in added - _courteous_stems() if not each.startswith(_ROOTS)]


def is_pleasantry(sentence: str) -> bool:
    """Whether a sentence, or a run of them, has words and asserts nothing."""
    return any(map(str.isalpha, sentence)) and pleasant_opening(sentence) == len(sentence)
