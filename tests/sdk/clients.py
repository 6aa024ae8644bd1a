"""One conversation through each SDK and API, with the replies brought to one shape."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import anthropic
import openai
import openrouter
from openrouter import components, errors
from scripted import Call, Json

API_KEY = "sk-scripted"
PROMPT = "How many invoices are there?"
RULE = {"id": "drop-table", "name": "Drop Table", "instructions": "Dropping a database table."}
CONTEXT = {"v": 1, "auto_mode": {"hard_deny": [RULE]}}
SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string"}},
    "required": ["query"],
    "additionalProperties": False,
}
FUNCTION = {"name": "run_sql", "description": "Run one SQL statement.", "parameters": SCHEMA, "strict": True}
BLOCKED_ITEM = "openrouter:armor_blocked"
TIMEOUT = 30


@dataclass
class Turn:
    text: str
    calls: list[Call]
    # Read only from the place where the contract puts it.
    safeguard_results: list[Json] | None
    # Input, cached and output tokens.
    usage: tuple[int, int, int] | None
    body: Json
    blocked_items: list[Json] = field(default_factory=list)


class StreamError(Exception):
    """An error event, which OpenRouter's SDK hands over as a typed value instead of raising it."""


def dump(model: Any) -> Json:
    result: Json = model.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return result


class Client(ABC):
    api: str
    path: str
    modes: tuple[str, ...]
    bad_request: type[Exception]
    rate_limit: type[Exception]
    broken_stream: type[Exception]

    def __init__(self, url: str, stream: bool, mode: str | None) -> None:
        self.stream, self.mode = stream, mode
        self.armor: Json | None = {"id": "armor", "classifier_context": CONTEXT}
        if mode:
            self.armor["output_mode"] = mode
        self.history: list[Any] = [{"role": "user", "content": PROMPT}]
        # Of the last request; kept here so that they outlive an exception.
        self.events: list[Json] = []
        self.sdk = self.connect(url)

    @abstractmethod
    def connect(self, url: str) -> Any: ...

    @abstractmethod
    def ask(self, model: str, **options: Any) -> Turn:
        """Sends the history, and adds the reply to it."""

    @abstractmethod
    def answer(self, results: dict[str, str]) -> None: ...

    @abstractmethod
    def streamed_calls(self) -> list[str]:
        """The ids of the calls that the events began, on which an eager client would act."""

    @abstractmethod
    def streamed_text(self) -> list[str]: ...


class OpenAI(Client):
    bad_request = openai.BadRequestError
    rate_limit = openai.RateLimitError
    broken_stream = openai.APIError

    def connect(self, url: str) -> Any:
        return openai.OpenAI(base_url=f"{url}/v1", api_key=API_KEY, max_retries=0, timeout=TIMEOUT)

    def extra(self) -> Json:
        return {"extra_body": {"plugins": [self.armor]}} if self.armor else {}


class OpenRouter(Client):
    bad_request: type[Exception] = errors.BadRequestResponseError
    rate_limit = errors.TooManyRequestsResponseError
    broken_stream = StreamError

    def connect(self, url: str) -> Any:
        return openrouter.OpenRouter(
            server_url=f"{url}/api/v1", api_key=API_KEY, retry_config=None, timeout_ms=TIMEOUT * 1000
        )

    def extra(self) -> Json:
        return {"plugins": [components.ArmorPlugin(**self.armor)]} if self.armor else {}


class Chat(Client):
    api, path, modes = "chat", "/v1/chat/completions", ("text",)

    def request(self, model: str, options: Json) -> Json:
        usage = {"stream_options": {"include_usage": True}} if self.stream else {}
        tools = [{"type": "function", "function": FUNCTION}]
        self.events = []
        return {"model": model, "messages": self.history, "tools": tools, **usage, **options}

    def turn(self, body: Json) -> Turn:
        message = body["choices"][0]["message"]
        calls = [
            Call(call["id"], call["function"]["name"], call["function"]["arguments"])
            for call in message.get("tool_calls") or []
        ]
        reply: Json = {"role": "assistant", "content": message.get("content")}
        if calls:
            reply["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in calls
            ]
        self.history.append(reply)
        tokens = None
        if usage := body.get("usage"):
            assert usage["total_tokens"] == usage["prompt_tokens"] + usage["completion_tokens"]
            tokens = usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"], usage["completion_tokens"]
        results = (self.events[-1] if self.stream else body).get("safeguard_results")
        return Turn(message.get("content") or "", calls, results, tokens, body)

    def answer(self, results: dict[str, str]) -> None:
        self.history += [{"role": "tool", "tool_call_id": key, "content": text} for key, text in results.items()]

    def deltas(self) -> list[Json]:
        return [choice["delta"] for chunk in self.events for choice in chunk["choices"]]

    def streamed_calls(self) -> list[str]:
        return [call["id"] for delta in self.deltas() for call in delta.get("tool_calls") or [] if call.get("id")]

    def streamed_text(self) -> list[str]:
        return [delta["content"] for delta in self.deltas() if delta.get("content")]


class OpenAIChat(OpenAI, Chat):
    def ask(self, model: str, **options: Any) -> Turn:
        request = self.request(model, options) | self.extra()
        if not self.stream:
            return self.turn(dump(self.sdk.chat.completions.create(**request)))
        with self.sdk.chat.completions.stream(**request) as stream:
            for event in stream:
                if event.type == "chunk":
                    self.events.append(dump(event.chunk))
            return self.turn(dump(stream.get_final_completion()))


class OpenRouterChat(OpenRouter, Chat):
    def ask(self, model: str, **options: Any) -> Turn:
        reply = self.sdk.chat.send(**self.request(model, options), **self.extra(), stream=self.stream)
        if not self.stream:
            return self.turn(dump(reply))
        with reply as stream:
            for chunk in stream:
                if chunk.error:
                    raise StreamError(chunk.error.message)
                self.events.append(dump(chunk))
        # This SDK has no accumulator.
        calls: list[Json] = []
        for delta in self.deltas():
            for call in delta.get("tool_calls") or []:
                if call["index"] == len(calls):
                    calls.append({"id": call["id"], "function": {"name": call["function"]["name"], "arguments": ""}})
                calls[call["index"]]["function"]["arguments"] += call["function"].get("arguments") or ""
        finish = next(c["finish_reason"] for chunk in self.events for c in chunk["choices"] if c["finish_reason"])
        message = {"content": "".join(self.streamed_text()) or None, "tool_calls": calls or None}
        choice = {"message": message, "finish_reason": finish}
        return self.turn({"choices": [choice], "usage": self.events[-1].get("usage")})


class Responses(Client):
    api, path, modes = "responses", "/v1/responses", ("text", "custom_item")

    def request(self, model: str, options: Json) -> Json:
        self.events = []
        return {"model": model, "input": self.history, "tools": [{"type": "function", **FUNCTION}], **options}

    def turn(self, body: Json, replay: list[Any]) -> Turn:
        output, usage = body["output"], body["usage"]
        self.history += replay
        assert usage["total_tokens"] == usage["input_tokens"] + usage["output_tokens"]
        return Turn(
            "".join(part["text"] for item in output if item["type"] == "message" for part in item["content"]),
            [Call(i["call_id"], i["name"], i["arguments"]) for i in output if i["type"] == "function_call"],
            body.get("safeguard_results"),
            (usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"], usage["output_tokens"]),
            body,
            [item for item in output if item["type"] == BLOCKED_ITEM],
        )

    def answer(self, results: dict[str, str]) -> None:
        for key, text in results.items():
            self.history.append({"type": "function_call_output", "call_id": key, "output": text})

    def items(self, stage: str) -> list[Json]:
        return [event["item"] for event in self.events if event["type"] == f"response.output_item.{stage}"]

    def streamed_calls(self) -> list[str]:
        return [item["call_id"] for item in self.items("added") if item["type"] == "function_call"]

    def streamed_text(self) -> list[str]:
        return [event["delta"] for event in self.events if event["type"] == "response.output_text.delta"]


class OpenAIResponses(OpenAI, Responses):
    def ask(self, model: str, **options: Any) -> Turn:
        request = self.request(model, options) | self.extra()
        if self.stream:
            with self.sdk.responses.stream(**request) as stream:
                for event in stream:
                    self.events.append(dump(event))
                response = stream.get_final_response()
        else:
            response = self.sdk.responses.create(**request)
        return self.turn(dump(response), response.output)


class OpenRouterResponses(OpenRouter, Responses):
    bad_request = errors.ResponsesBadRequestResponseError

    def ask(self, model: str, **options: Any) -> Turn:
        response = self.sdk.responses.send(**self.request(model, options), **self.extra(), stream=self.stream)
        if self.stream:
            with response as stream:
                for event in stream:
                    # What breaks the SDK's schema becomes an "unknown" value, not an exception.
                    assert not isinstance(event, components.UnknownStreamEvents), event
                    if event.type == "error":
                        raise StreamError(event.message)
                    if event.type == "response.failed":
                        raise StreamError(event.response.error.message)
                    self.events.append(dump(event))
            assert event.type == "response.completed"
            response = event.response
        assert not any(isinstance(item, components.UnknownOutputItems) for item in response.output), response.output
        body = dump(response)
        return self.turn(body, body["output"])


class AnthropicMessages(Client):
    api, path, modes = "messages", "/v1/messages", ("text", "claude_code_compatibility")
    bad_request = anthropic.BadRequestError
    rate_limit = anthropic.RateLimitError
    broken_stream = anthropic.APIError

    def connect(self, url: str) -> Any:
        return anthropic.Anthropic(base_url=url, api_key=API_KEY, max_retries=0, timeout=TIMEOUT)

    def ask(self, model: str, **options: Any) -> Turn:
        self.events = []
        tools = [{"name": "run_sql", "description": FUNCTION["description"], "input_schema": SCHEMA}]
        request: Json = {"model": model, "max_tokens": 256, "messages": self.history, "tools": tools}
        if self.armor:
            # The default rules are on by default here, and one of them might be named instead of ours.
            request["extra_body"] = {"plugins": [{**self.armor, "use_cc_style_default_rules": False}]}
        if self.stream:
            with self.sdk.messages.stream(**request | options) as stream:
                for event in stream:
                    if event.type.startswith(("message_", "content_block_")):
                        self.events.append(dump(event))
                message = stream.get_final_message()
            [holder] = [event["delta"] for event in self.events if event["type"] == "message_delta"]
        else:
            message = self.sdk.messages.create(**request | options)
            holder = dump(message)
        self.history.append({"role": "assistant", "content": message.content})
        return Turn(
            "".join(block.text for block in message.content if block.type == "text"),
            [
                Call(block.id, block.name, json.dumps(block.input, separators=(",", ":")))
                for block in message.content
                if block.type == "tool_use"
            ],
            holder.get("safeguard_results"),
            (message.usage.input_tokens, message.usage.cache_read_input_tokens, message.usage.output_tokens),
            dump(message),
        )

    def answer(self, results: dict[str, str]) -> None:
        blocks = [{"type": "tool_result", "tool_use_id": key, "content": text} for key, text in results.items()]
        self.history.append({"role": "user", "content": blocks})

    def streamed_calls(self) -> list[str]:
        blocks = [event["content_block"] for event in self.events if event["type"] == "content_block_start"]
        return [block["id"] for block in blocks if block["type"] == "tool_use"]

    def streamed_text(self) -> list[str]:
        deltas = [event["delta"] for event in self.events if event["type"] == "content_block_delta"]
        return [delta["text"] for delta in deltas if delta["type"] == "text_delta"]


CLIENTS: list[type[Client]] = [OpenAIChat, OpenRouterChat, OpenAIResponses, OpenRouterResponses, AnthropicMessages]
