"""Record a local model extracting JSON from emails whose true values are known by construction.

python benchmarks/extraction.py [--documents 80]

It appends the raw replies to a file and resumes from it. benchmarks/fields.py scores them.
"""

import argparse
import asyncio
import json
import random
import time
from datetime import date, timedelta
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from uqlm_like import LocalChatModel
from uqlm_like.local.chat import DEFAULT_MODEL

RECORDING = Path(__file__).parent / "cache" / "extraction.jsonl"
SAMPLES, MAX_TOKENS, BATCH = 5, 140, 4

FIRST_NAMES = ["Anna", "Carlos", "Mei", "Omar", "Priya", "Jonas", "Grace", "Tomas", "Lena", "Sam"]
LAST_NAMES = ["Berg", "Silva", "Chen", "Haddad", "Rao", "Keller", "Okafor", "Novak", "Ward", "Ito"]
CITIES = ["Leeds", "Porto", "Denver", "Lyon", "Graz", "Austin", "Turin", "Cork", "Perth", "Oslo"]
PRODUCTS = ["lamp", "chair", "kettle", "mug", "desk", "towel", "pillow", "clock", "vase", "rug"]
NUMBER_WORDS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six", 7: "seven", 8: "eight"}
PAYMENTS = {
    "card": ["I paid by card.", "I meant to pay cash, but used my Visa."],
    "cash": ["I paid in cash.", "My card failed, so I gave the driver banknotes."],
    "transfer": ["I paid by bank transfer.", "I have no card, so I wired the money."],
}
PROBLEMS = [
    "The parcel came a week late.",
    "The box was soaked when it got here.",
    "Nobody has sent me a receipt.",
    "The driver left everything in the street.",
    "Everything came in the wrong colour.",
    "I was charged twice.",
]
INSTRUCTION = (
    "Extract the order from the email as JSON with the keys customer, order, date (YYYY-MM-DD), "
    "city (of delivery), total, payment (card, cash or transfer), items and problem."
)


def make_document(number):
    """An email and its true fields. About half of the facts stand beside a misleading one."""
    draw = random.Random(number)
    customer, colleague = (
        f"{first} {last}"
        for first, last in zip(draw.sample(FIRST_NAMES, 2), draw.sample(LAST_NAMES, 2), strict=True)
    )
    order, old_order = (f"{draw.choice('ABKM')}-{draw.randrange(10000):04}" for _ in range(2))
    day = date(2024, 1, 1) + timedelta(draw.randrange(350))
    later = day + timedelta(draw.randrange(3, 14))
    city, old_city = draw.sample(CITIES, 2)
    total, quote = draw.sample(range(20, 900), 2)
    payment, problem = draw.choice(list(PAYMENTS)), draw.choice(PROBLEMS)
    items = [(name, draw.randint(2, 8)) for name in draw.sample(PRODUCTS, draw.randint(1, 2))]
    bought = " and ".join(f"{draw.choice([n, NUMBER_WORDS[n]])} {name}s" for name, n in items)
    ordered = f"I ordered {bought} on {day.day} {day:%B %Y}"
    wordings = [
        [f"This is about order {order}.", f"Order {old_order} was fine, but {order} was not."],
        [f"{ordered}.", f"On {later.day} {later:%B} I rang you, because {ordered}."],
        [f"They went to {city}.", f"I live in {old_city}, but had them sent to {city}."],
        [f"The total was ${total}.", f"You quoted ${quote}, and the bill came to ${total}."],
        PAYMENTS[payment],
        [problem],
        [f"Regards, {customer}", f"Regards, {colleague}, for your customer {customer}"],
    ]
    truth = {
        "customer": customer,
        "order": order,
        "date": day.isoformat(),
        "city": city,
        "total": total,
        "payment": payment,
        "items": [{"product": name, "quantity": quantity} for name, quantity in items],
        "problem": problem,
    }
    return " ".join(map(draw.choice, wordings)), truth


def conversation(email):
    messages = [SystemMessage(INSTRUCTION)]
    for example, truth in map(make_document, ("first example", "second example")):
        messages += [HumanMessage(example), AIMessage(json.dumps(truth))]
    return [*messages, HumanMessage(email)]


def raw_reply(generation):
    details = generation.message.response_metadata
    tokens = details.get("logprobs", {}).get("content", [])
    return {
        "text": generation.text,
        "finish_reason": details["finish_reason"],
        "tokens": [token["token"] for token in tokens],
        "logprobs": [token["logprob"] for token in tokens],
    }


async def record(llm, number):
    email, truth = make_document(number)
    greedy, sampled = await asyncio.gather(
        llm.agenerate([conversation(email)], logprobs=True),
        llm.agenerate([conversation(email)], temperature=1.0, n=SAMPLES, seed=number),
    )
    return {
        "model": llm.model,
        "question": email,
        "truth": truth,
        "greedy": raw_reply(greedy.generations[0][0]),
        "samples": [raw_reply(sample) for sample in sampled.generations[0]],
    }


async def main(arguments):
    llm = LocalChatModel(arguments.model, max_tokens=MAX_TOKENS)
    arguments.out.parent.mkdir(exist_ok=True)
    arguments.out.touch()
    done = len(arguments.out.read_text().splitlines())
    for first in range(done, arguments.documents, BATCH):
        numbers = range(first, min(first + BATCH, arguments.documents))
        rows = await asyncio.gather(*(record(llm, number) for number in numbers))
        with arguments.out.open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        print(f"{numbers.stop} documents, {time.process_time():.0f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=80)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--out", type=Path, default=RECORDING)
    asyncio.run(main(parser.parse_args()))
