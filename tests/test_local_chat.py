"""`LocalChatModel` against plain transformers, and the whole library on it."""

import asyncio
import math
import random
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
import transformers
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import HumanMessage

from tests.support.fakes import SMALL_LM
from uqlm_like import EnsembleUQ, LocalChatModel
from uqlm_like.llm.answers import read_message
from uqlm_like.local import contexts, decoder
from uqlm_like.local.decoder import Decoder
from uqlm_like.local.decoding import Request
from uqlm_like.local.loading import load_decoder

pytestmark = pytest.mark.real_models

QUESTION = "What is the capital of France? Answer in one word."


def local(**options):
    return LocalChatModel(SMALL_LM, **{"dtype": "float32", "max_tokens": 6} | options)


@pytest.mark.parametrize("max_tokens", [3, 20])
def test_token_statistics_equal_a_plain_forward_pass(max_tokens):
    reply = local(max_tokens=max_tokens, top_logprobs=3, hidden_state=True).invoke(QUESTION)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_LM)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMALL_LM, dtype=torch.float32)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": QUESTION}], add_generation_prompt=True, return_tensors="pt"
    )["input_ids"]
    with torch.no_grad():
        ids = model.generate(prompt, do_sample=False, max_new_tokens=max_tokens)[0]
        stopped = ids[-1] == tokenizer.eos_token_id
        ids = ids[:-1] if stopped else ids
        output = model(ids[None], output_hidden_states=True)
    logprobs = output.logits[0, prompt.shape[1] - 1 : -1].log_softmax(-1)

    details = reply.response_metadata
    assert reply.text == tokenizer.decode(ids[prompt.shape[1] :])
    assert details["finish_reason"] == ("stop" if stopped else "length")
    for entry, expected in zip(details["logprobs"]["content"], logprobs, strict=True):
        listed = [choice["logprob"] for choice in entry["top_logprobs"]]
        assert listed == pytest.approx(expected.topk(3).values.tolist(), abs=1e-3)
        assert entry["logprob"] == listed[0]
        assert entry["entropy"] == pytest.approx(
            float(-(expected.exp() * expected).sum()), abs=1e-3
        )
    assert details["hidden_state"] == pytest.approx(
        output.hidden_states[-1][0, -1].tolist(), abs=1e-2
    )


def tiny(kind, **options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 8, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        kind,
        pad_token_id=0,
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.5,
        **sizes,
        **options,
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


LLAMA_LIKE = {"num_key_value_heads": 1, "intermediate_size": 16}


@pytest.mark.parametrize(
    ("kind", "options", "is_tree"),
    [
        *[(kind, LLAMA_LIKE, True) for kind in sorted(contexts._PLAIN_ATTENTION - {"mistral"})],
        ("mistral", LLAMA_LIKE | {"sliding_window": None}, True),
        ("mistral", LLAMA_LIKE | {"sliding_window": 4}, False),
        ("gemma2", LLAMA_LIKE | {"sliding_window": 4}, False),
        ("gpt2", {}, False),
        ("bloom", {}, False),
    ],
)
@torch.inference_mode()
def test_branching_gives_the_logits_of_each_sequence_alone(kind, options, is_tree, monkeypatch):
    monkeypatch.setattr(contexts, "_TOKENS_A_PASS", 5)
    monkeypatch.setattr(contexts, "_SPARE_TOKENS", 4)
    model, draws = tiny(kind, **options), random.Random(0)
    assert contexts.fits_a_tree(model.config) == is_tree
    context = contexts.TokenTree(model) if is_tree else contexts.Rows(model)
    for _ in range(6):
        tails = [draws.choices([1, 2], k=draws.randrange(4)) for _ in range(3 if is_tree else 1)]
        live = sorted({(3, 4, 5, 6, 7, *tail) for tail in tails})
        context.begin(live, [])
        for step in range(5):
            if is_tree and step == 2:  # a prompt joins in the middle
                joining = draws.choice(live)[: draws.randrange(3, 9)]
                context.begin([joining], live)
                live = sorted({*live, joining})
            for sequence, logits in zip(live, context.advance(live)[0], strict=True):
                assert torch.allclose(
                    logits, model(torch.tensor([sequence])).logits[0, -1], atol=1e-3
                )
            live = sorted({(*draws.choice(live), draws.randrange(1, 3)) for _ in range(3)})


async def test_concurrent_requests_share_passes_and_the_prompt_is_read_once():
    llm = local(max_tokens=1)
    model = load_decoder(SMALL_LM, None, "float32").result()._model
    passes = []
    hook = model.register_forward_pre_hook(
        lambda _, args, kwargs: passes.append(kwargs["input_ids"].numel()), with_kwargs=True
    )
    try:
        prompt = "Name a river that no earlier prompt has mentioned, please."
        greedy, _ = await asyncio.gather(
            llm.ainvoke(prompt), llm.ainvoke(prompt, n=10, temperature=1)
        )
    finally:
        hook.remove()
    assert sum(passes) <= greedy.usage_metadata["input_tokens"] + 1


def test_a_short_answer_joins_a_long_one_and_ends_first(monkeypatch):
    monkeypatch.setattr(decoder, "_SECONDS_A_TURN", 0)
    story, short = "Tell me a long story about a fox.", local(max_tokens=2)
    alone = [local(max_tokens=16).invoke(story).text, short.invoke(QUESTION).text]
    loaded = load_decoder(SMALL_LM, None, "float32").result()
    passes, joined, ended_after = [], [], []

    def request(prompt, max_tokens):
        turns = [{"role": "user", "content": prompt}]
        return Request(turns, 1, 0, max_tokens, 0, hidden_state=False, seed=None, stop=())

    def on_pass(*_):
        passes.append(None)
        if len(passes) == 2:
            joined.extend(loaded.batcher.submit([request(QUESTION, 2)]))
            joined[0].add_done_callback(lambda _: ended_after.append(len(passes)))

    with loaded._model.register_forward_pre_hook(on_pass):
        [long] = loaded.batcher.submit([request(story, 16)])
        assert [long.result()[0].text, joined[0].result()[0].text] == alone
    assert (ended_after, len(passes)) == ([4], 16)


def test_samples_follow_the_models_distribution_and_their_seed():
    llm = local(max_tokens=1, n=90, temperature=1, seed=1, logprobs=True)
    first, again = (llm.generate([[HumanMessage(QUESTION)]]).generations[0] for _ in range(2))
    assert [sample.text for sample in first] == [sample.text for sample in again]
    text, count = Counter(sample.text for sample in first).most_common(1)[0]
    commonest = next(sample.message for sample in first if sample.text == text)
    probability = math.exp(commonest.response_metadata["logprobs"]["content"][0]["logprob"])
    assert count < 90
    assert count / 90 == pytest.approx(probability, abs=0.15)


def test_a_stop_sequence_is_no_part_of_the_answer():
    whole = local().invoke(QUESTION).text
    stop = " " + whole.split()[2]
    reply = local(logprobs=True).invoke(QUESTION, stop=[stop])
    tokens = [entry["token"] for entry in reply.response_metadata["logprobs"]["content"]]
    assert reply.text == "".join(tokens) == whole.partition(stop)[0]


def test_a_stop_sequence_leaves_every_token_of_a_split_character():
    prompt, model = "Repeat exactly: \U0001f992, ok", local(logprobs=True)
    whole = read_message(model.invoke(prompt))
    stopped = read_message(model.invoke(prompt, stop=[whole.text[1]]))
    assert stopped.text == "\U0001f992" and len(stopped.tokens.texts) == 3
    assert stopped.tokens.logprobs == pytest.approx(whole.tokens.logprobs[:3], abs=1e-3)


def test_mistrals_tokenizer_formats_a_chat_without_a_template():
    class MistralCommonBackend:
        chat_template = None

        def apply_chat_template(self, messages, *, tokenize, **_):
            assert tokenize  # Its control tokens cannot be written as text.
            return {"input_ids": [1, 3, len(messages[0]["content"]), 4]}

    decoder = Decoder.__new__(Decoder)
    decoder._tokenizer, decoder._window = MistralCommonBackend(), 100
    request = SimpleNamespace(messages=[{"role": "user", "content": "Name a fjord."}])
    assert decoder._encode(request) == (1, 3, 13, 4)


async def test_a_prompt_past_the_window_fails_alone():
    too_long, fine = await asyncio.gather(
        local().ainvoke("word " * 9000), local().ainvoke(QUESTION), return_exceptions=True
    )
    assert isinstance(too_long, ContextOverflowError)
    assert fine.text


async def test_a_real_model_is_surer_of_what_it_knows():
    scorers = ["semantic_entropy", "entailment", "perplexity", "mean_token_entropy"]
    uq = EnsembleUQ(local(max_tokens=12, seed=0), scorers)
    known, unknown = await uq.generate_and_score(
        ["What is the capital of France?", "Who is the mayor of Zorblatt Falls?"], 4
    )
    assert "Paris" in known.response
    assert known.confidence > unknown.confidence + 0.2
    assert (known.greedy, known.evidence.usage.requests, known.num_samples) == (True, 2, 4)
