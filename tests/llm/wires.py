"""Each provider's real LangChain class, and its wire format as a server sees it."""

import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.fakes import logprobs_for

KEY = "dummy-0123456789"


@dataclass(frozen=True)
class Request:
    """What a request asked for, in no provider's words."""

    prompt: str
    temperature: float | None = None
    n: int = 1
    seed: int | None = None
    logprobs: bool = False
    top_logprobs: int = 0
    body: dict = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Answer:
    text: str = ""
    thinking: str = ""
    tool: tuple[str, dict] | None = None
    ending: str = "stop"
    """Or "cut off", or "refused"."""

    def ends(self, stop, cut_off, refused):
        return {"stop": stop, "cut off": cut_off, "refused": refused}[self.ending]


def text_of(content):
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


class OpenAI:
    takes_n = takes_seed = gives_logprobs = can_refuse = True
    seed_option = "seed"

    def model(self, url, **options):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(**{"model": "m", "api_key": KEY, "base_url": url} | options)

    def read(self, body):
        return Request(
            text_of(body["messages"][-1]["content"]),
            body.get("temperature"),
            body.get("n") or 1,
            body.get(self.seed_option),
            bool(body.get("logprobs")),
            body.get("top_logprobs") or 0,
            body,
        )

    def message(self, answer):
        message = {"role": "assistant", "content": answer.text}
        if answer.thinking:
            message["reasoning_content"] = answer.thinking
        if answer.tool:
            function = {"name": answer.tool[0], "arguments": json.dumps(answer.tool[1])}
            message["tool_calls"] = [{"id": "call12345", "type": "function", "function": function}]
        return message

    def logprobs(self, request, answer):
        if not (request.logprobs and answer.text):
            return None
        return [
            {**token, "top_logprobs": token["top_logprobs"][: request.top_logprobs]}
            for token in logprobs_for(answer.text)
        ]

    def reply(self, request, answers):
        choices = [
            {
                "index": index,
                "message": self.message(answer),
                "finish_reason": answer.ends("stop", "length", "content_filter"),
                "logprobs": (tokens := self.logprobs(request, answer)) and {"content": tokens},
            }
            for index, answer in enumerate(answers)
        ]
        count = len(answers)
        usage = {"prompt_tokens": 10, "completion_tokens": count, "total_tokens": 10 + count}
        header = {"id": "1", "object": "chat.completion", "created": 0, "model": "m"}
        return header | {"choices": choices, "usage": usage}

    def error(self, status, message="failed", headers=None):
        body = {"type": "error", "error": {"code": status, "message": message}}
        return web.json_response(body, status=status, headers=headers)


class Azure(OpenAI):
    def model(self, url, **options):
        from langchain_openai import AzureChatOpenAI

        own = {"azure_deployment": "m", "api_version": "2024-10-21", "api_key": KEY}
        return AzureChatOpenAI(azure_endpoint=url, **own | options)


class Groq(OpenAI):
    takes_n = gives_logprobs = can_refuse = False

    def model(self, url, **options):
        from langchain_groq import ChatGroq

        return ChatGroq(**{"model": "m", "api_key": KEY, "base_url": url} | options)


class Mistral(OpenAI):
    gives_logprobs = can_refuse = False
    seed_option = "random_seed"

    def model(self, url, **options):
        from langchain_mistralai import ChatMistralAI

        return ChatMistralAI(**{"model": "m", "api_key": KEY, "base_url": url} | options)

    def message(self, answer):
        if not answer.thinking:
            return super().message(answer)
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": answer.thinking}]}
        return {"role": "assistant", "content": [thought, {"type": "text", "text": answer.text}]}


class HuggingFace(OpenAI):
    can_refuse = False

    def model(self, url, **options):
        from langchain_huggingface import ChatHuggingFace, HuggingFaceEndpoint

        headers = {"headers": {"Authorization": f"Bearer {KEY}"}}
        endpoint = HuggingFaceEndpoint(
            endpoint_url=url, huggingfacehub_api_token=KEY, server_kwargs=headers
        )
        return ChatHuggingFace(llm=endpoint, **options)


class Responses(OpenAI):
    takes_n = takes_seed = gives_logprobs = False

    def model(self, url, **options):
        return super().model(url, use_responses_api=True, **options)

    def read(self, body):
        assert not body.keys() & {"n", "seed", "logprobs"}
        return Request(text_of(body["input"][-1]["content"]), body.get("temperature"), body=body)

    def reply(self, request, answers):
        [answer] = answers
        output = []
        if answer.thinking:
            summary = [{"type": "summary_text", "text": answer.thinking}]
            output.append({"type": "reasoning", "id": "rs_1", "summary": summary})
        if answer.tool:
            call = {"name": answer.tool[0], "arguments": json.dumps(answer.tool[1])}
            output.append({"type": "function_call", "id": "fc_1", "call_id": "1", **call})
        else:
            text = {"type": "output_text", "text": answer.text, "annotations": []}
            part = answer.ends(text, text, {"type": "refusal", "refusal": "No."})
            output.append({"type": "message", "id": "1", "role": "assistant", "content": [part]})
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": "m",
            "status": answer.ends("completed", "incomplete", "completed"),
            "incomplete_details": answer.ends(None, {"reason": "max_output_tokens"}, None),
            "output": output,
            "usage": {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11},
        }


class Anthropic(OpenAI):
    takes_n = takes_seed = gives_logprobs = False

    def model(self, url, **options):
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(**{"model": "m", "api_key": KEY, "base_url": url} | options)

    def read(self, body):
        assert not body.keys() & {"n", "seed", "logprobs"}
        return super().read(body)

    def reply(self, request, answers):
        [answer] = answers
        content = [{"type": "text", "text": answer.text}] if answer.text else []
        if answer.thinking:
            content.insert(0, {"type": "thinking", "thinking": answer.thinking, "signature": "s"})
        if answer.tool:
            name, arguments = answer.tool
            content.append({"type": "tool_use", "id": "1", "name": name, "input": arguments})
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
            "stop_reason": answer.ends("end_turn", "max_tokens", "refusal"),
            "usage": {"input_tokens": 10, "output_tokens": 1},
        }


class Gemini(OpenAI):
    gives_logprobs = False

    def model(self, url, **options):
        from langchain_google_genai import ChatGoogleGenerativeAI

        own = {"model": "gemini-2.0-flash", "api_key": KEY, "base_url": url, "vertexai": False}
        return ChatGoogleGenerativeAI(**own | options)

    def read(self, body):
        config = body["generationConfig"]
        return Request(
            text_of(body["contents"][-1]["parts"]),
            config.get("temperature"),
            config.get("candidateCount") or 1,
            config.get("seed"),
            body=body,
        )

    def reply(self, request, answers):
        def candidate(answer):
            parts = [{"text": answer.thinking, "thought": True}] if answer.thinking else []
            call = answer.tool and {"name": answer.tool[0], "args": answer.tool[1]}
            parts.append({"functionCall": call} if call else {"text": answer.text})
            ending = answer.ends("STOP", "MAX_TOKENS", "SAFETY")
            return {"content": {"role": "model", "parts": parts}, "finishReason": ending}

        usage = {"promptTokenCount": 10, "candidatesTokenCount": len(answers)}
        return {"candidates": list(map(candidate, answers)), "usageMetadata": usage}


class Ollama(OpenAI):
    takes_n = can_refuse = False

    def model(self, url, **options):
        from langchain_ollama import ChatOllama

        headers = {"headers": {"Authorization": f"Bearer {KEY}"}}
        return ChatOllama(**{"model": "m", "base_url": url, "client_kwargs": headers} | options)

    def read(self, body):
        return super().read(body | body["options"])

    def reply(self, request, answers):
        [answer] = answers
        message = {"role": "assistant", "content": answer.text, "thinking": answer.thinking}
        if answer.tool:
            function = {"name": answer.tool[0], "arguments": answer.tool[1]}
            message["tool_calls"] = [{"function": function}]
        return {
            "model": "m",
            "message": message,
            "logprobs": self.logprobs(request, answer),
            "done": True,
            "done_reason": answer.ends("stop", "length", None),
            "prompt_eval_count": 10,
            "eval_count": 1,
        }

    def error(self, status, message="failed", headers=None):
        return web.json_response({"error": message}, status=status, headers=headers)


class BedrockInvoke(Anthropic):
    class_name = "ChatBedrock"

    def model(self, url, **options):
        import langchain_aws

        own = {
            "model": "anthropic.claude-3-5-haiku-20241022-v1:0",
            "region_name": "us-east-1",
            "endpoint_url": url,
            "aws_access_key_id": "dummy-id",
            "aws_secret_access_key": KEY,
        }
        return getattr(langchain_aws, self.class_name)(**own | options)

    def reply(self, request, answers):
        usage = {
            "x-amzn-bedrock-input-token-count": "10",
            "x-amzn-bedrock-output-token-count": "1",
        }
        return web.json_response(super().reply(request, answers), headers=usage)

    def error(self, status, message="failed", headers=None):
        kinds = {400: "Validation", 403: "AccessDenied", 404: "ResourceNotFound", 429: "Throttling"}
        kind = {"x-amzn-ErrorType": f"{kinds.get(status, 'InternalServer')}Exception"}
        return web.json_response(
            {"message": message}, status=status, headers=kind | (headers or {})
        )


class BedrockConverse(BedrockInvoke):
    class_name = "ChatBedrockConverse"

    def read(self, body):
        return super().read(body | body.get("inferenceConfig", {}))

    def reply(self, request, answers):
        [answer] = answers
        call = answer.tool and {"toolUseId": "1", "name": answer.tool[0], "input": answer.tool[1]}
        content = [{"toolUse": call} if call else {"text": answer.text}]
        if answer.thinking:
            thought = {"text": answer.thinking, "signature": "s"}
            content.insert(0, {"reasoningContent": {"reasoningText": thought}})
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": answer.ends("end_turn", "max_tokens", "guardrail_intervened"),
            "usage": {"inputTokens": 10, "outputTokens": 1, "totalTokens": 11},
            "metrics": {"latencyMs": 1},
        }


WIRES = {
    "openai": OpenAI(),
    "responses": Responses(),
    "azure": Azure(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "ollama": Ollama(),
    "converse": BedrockConverse(),
    "invoke_model": BedrockInvoke(),
    "mistral": Mistral(),
    "groq": Groq(),
    "hugging_face": HuggingFace(),
}
