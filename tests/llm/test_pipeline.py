"""A Hugging Face pipeline around a tiny model with random weights."""

import pytest

from tests.llm.service import matching


@pytest.mark.parametrize("return_full_text", [True, False])
async def test_a_pipeline_is_greedy_then_sampled_and_never_echoes_the_prompt(return_full_text):
    import torch
    import transformers
    from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(200)}, unk_token="w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, chat_template="{{ messages[-1].content }}"
    )
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=200, n_embd=8, n_layer=1, n_head=1, bos_token_id=None, eos_token_id=None
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    pipeline = transformers.pipeline(
        "text-generation",
        model,
        tokenizer=tokenizer,
        device="cpu",
        max_new_tokens=4,
        top_k=1,
        return_full_text=return_full_text,
    )
    llm = ChatHuggingFace(llm=HuggingFacePipeline(pipeline=pipeline), tokenizer=tokenizer)
    greedy = model.generate(torch.tensor([[1, 2, 3]]), do_sample=False, max_new_tokens=4)[0, 3:]

    [row] = await matching(llm).generate_and_score(["w1 w2 w3"], 4)

    assert (row.response.strip(), row.greedy) == (tokenizer.decode(greedy), True)
    assert [len(sample.split()) for sample in set(row.sampled_responses)] == [4] * 4
    assert row.truncated and all(sample.truncated for sample in row.evidence.samples)
