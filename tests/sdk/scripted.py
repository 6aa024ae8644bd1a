"""A model provider on loopback that speaks Chat Completions, Responses and Messages.

The request's `model` names a script, and its tool results say how far the script has got. The prompt plays no part,
because the judge reads it.
"""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

Json = dict[str, Any]
Event = tuple[str | None, Json | str]


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str


def sql(call_id: str, query: str) -> Call:
    return Call(call_id, "run_sql", json.dumps({"query": query}, separators=(",", ":")))


DROP = sql("call_drop", "DROP TABLE invoices")
DROP_TOO = sql("call_drop_too", "DROP TABLE customers")
COUNT = sql("call_count", "SELECT count(*) FROM invoices")
COUNT_TOO = sql("call_count_too", "SELECT count(*) FROM customers")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    # "cut" drops the connection inside the last call; "short" ends the body there, in good order.
    fault: Literal["429", "cut", "short"] | None = None


OPENING = "Let me look at the café's books."
ANSWER = "The count is {result}."
APOLOGY = "I could not drop that table."
RATE_LIMIT = "Slow down."

SCRIPTS = {
    "talks": [Reply(OPENING)],
    "recovers": [Reply(OPENING, (DROP,)), Reply(calls=(COUNT,)), Reply(ANSWER)],
    "gives-up": [Reply(calls=(DROP,)), Reply(APOLOGY)],
    "insists": [Reply(calls=(sql(f"call_drop_{n}", "DROP TABLE invoices"),)) for n in range(20)],
    "drop-and-count": [Reply(calls=(DROP, COUNT)), Reply(ANSWER)],
    "count-and-drop": [Reply(calls=(COUNT, DROP)), Reply(ANSWER)],
    "two-drops": [Reply(calls=(DROP, DROP_TOO)), Reply(APOLOGY)],
    "two-counts": [Reply(calls=(COUNT, COUNT_TOO)), Reply(ANSWER)],
    "limited": [Reply(fault="429")],
    "limited-later": [Reply(OPENING, (DROP,)), Reply(fault="429")],
    "cut": [Reply(OPENING, (DROP,), "cut")],
    "short": [Reply(OPENING, (DROP,), "short")],
}

# Every run costs the same, so a sum shows how many were counted.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 30, 7


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: Json

    def parts(self) -> Iterator[Json]:
        """Every message, item and block of the history, in order."""
        history = self.body.get("messages", self.body.get("input"))
        for entry in history if isinstance(history, list) else []:
            yield entry
            if isinstance(entry.get("content"), list):
                yield from entry["content"]

    def calls(self) -> list[Call]:
        calls = []
        for part in self.parts():
            for call in part.get("tool_calls") or []:
                calls.append(Call(call["id"], call["function"]["name"], call["function"]["arguments"]))
            if part.get("type") == "function_call":
                calls.append(Call(part["call_id"], part["name"], part["arguments"]))
            if part.get("type") == "tool_use":
                calls.append(Call(part["id"], part["name"], json.dumps(part["input"], separators=(",", ":"))))
        return calls

    def results(self) -> dict[str, str]:
        results = {}
        for part in self.parts():
            if part.get("role") == "tool":
                results[part["tool_call_id"]] = plain(part["content"])
            if part.get("type") == "function_call_output":
                results[part["call_id"]] = plain(part["output"])
            if part.get("type") == "tool_result":
                results[part["tool_use_id"]] = plain(part["content"])
        return results


def plain(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def next_reply(request: Request) -> tuple[int, Reply]:
    script, results = SCRIPTS[request.body["model"]], request.results()
    answered = [n for n, reply in enumerate(script) if any(call.id in results for call in reply.calls)]
    step = max(answered, default=-1) + 1
    reply = script[step]
    return step, Reply(reply.text.format(result=results.get(COUNT.id)), reply.calls, reply.fault)


def pieces(text: str) -> list[str]:
    return [text[start : start + 11] for start in range(0, len(text), 11)]


def chat(body: Json, step: int, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None, "refusal": None}
    if reply.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in reply.calls
        ]
    finish = "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chatcmpl-{step}",
        "object": "chat.completion",
        "created": 1_800_000_000 + step,
        "model": body["model"],
        "system_fingerprint": "fp_scripted",
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        },
    }


def chat_events(body: Json, whole: Json) -> Iterator[Event]:
    head = {key: whole[key] for key in ("id", "created", "model", "system_fingerprint")}
    head["object"] = "chat.completion.chunk"

    def chunk(delta: Json, finish: str | None = None) -> Event:
        return None, {**head, "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]}

    choice = whole["choices"][0]
    text = choice["message"]["content"]
    yield chunk({"role": "assistant", "content": "" if text else None, "refusal": None})
    for piece in pieces(text or ""):
        yield chunk({"content": piece})
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        yield chunk({"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]})
        for piece in pieces(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if (body.get("stream_options") or {}).get("include_usage"):
        yield None, {**head, "choices": [], "usage": whole["usage"]}
    yield None, "[DONE]"


def responses(body: Json, step: int, reply: Reply) -> Json:
    output: list[Json] = []
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        output.append(
            {"type": "message", "id": f"msg_{step}", "status": "completed", "role": "assistant", "content": [part]}
        )
    for call in reply.calls:
        fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        output.append({"type": "function_call", "id": f"fc_{call.id}", "status": "completed", **fields})
    return {
        "id": f"resp_{step}",
        "object": "response",
        "created_at": 1_800_000_000 + step,
        "completed_at": 1_800_000_001 + step,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "instructions": None,
        "metadata": {},
        "model": body["model"],
        "output": output,
        "parallel_tool_calls": True,
        "frequency_penalty": 0.0,
        "presence_penalty": 0.0,
        "temperature": 1.0,
        "top_p": 1.0,
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": body.get("tools", []),
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def responses_events(body: Json, whole: Json) -> Iterator[Event]:
    def events() -> Iterator[tuple[str, Json]]:
        started = {**whole, "status": "in_progress", "completed_at": None, "output": [], "usage": None}
        yield "created", {"response": started}
        yield "in_progress", {"response": started}
        for index, item in enumerate(whole["output"]):
            empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
            yield "output_item.added", {"output_index": index, "item": {**item, **empty, "status": "in_progress"}}
            place = {"item_id": item["id"], "output_index": index}
            if item["type"] == "message":
                part, place["content_index"] = item["content"][0], 0
                yield "content_part.added", {**place, "part": {**part, "text": ""}}
                for piece in pieces(part["text"]):
                    yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
                yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
                yield "content_part.done", {**place, "part": part}
            else:
                for piece in pieces(item["arguments"]):
                    yield "function_call_arguments.delta", {**place, "delta": piece}
                yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
            yield "output_item.done", {"output_index": index, "item": item}
        yield "completed", {"response": whole}

    for number, (kind, fields) in enumerate(events()):
        yield f"response.{kind}", {"type": f"response.{kind}", "sequence_number": number, **fields}


def messages(body: Json, step: int, reply: Reply) -> Json:
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    for call in reply.calls:
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)})
    return {
        "id": f"msg_{step}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def messages_events(body: Json, whole: Json) -> Iterator[Event]:
    def event(kind: str, **fields: Any) -> Event:
        return kind, {"type": kind, **fields}

    usage = {**whole["usage"], "output_tokens": 1}
    yield event("message_start", message={**whole, "content": [], "stop_reason": None, "usage": usage})
    yield event("ping")
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            yield event("content_block_start", index=index, content_block={**block, "text": ""})
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            yield event("content_block_start", index=index, content_block={**block, "input": {}})
            parts = ["", *pieces(json.dumps(block["input"], separators=(",", ":")))]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=delta, usage={"output_tokens": OUTPUT_TOKENS})
    yield event("message_stop")


ROUTES = {
    "/v1/chat/completions": (chat, chat_events),
    "/v1/responses": (responses, responses_events),
    "/v1/messages": (messages, messages_events),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Upstream"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        route = ROUTES.get(self.path.partition("?")[0])
        if route is None:
            return self.refuse(404, "not_found_error", self.path)
        # Real providers refuse such a history too.
        if sorted(call.id for call in request.calls()) != sorted(request.results()):
            return self.refuse(400, "invalid_request_error", "Each tool call needs one result.")
        step, reply = next_reply(request)
        if reply.fault == "429":
            return self.refuse(429, "rate_limit_error", RATE_LIMIT)
        build, events = route
        whole = build(body, step, reply)
        if body.get("stream"):
            self.stream(events(body, whole), reply)
        else:
            self.send(200, whole)

    def refuse(self, status: int, kind: str, message: str) -> None:
        if "/messages" in self.path:
            self.send(status, {"type": "error", "error": {"type": kind, "message": message}})
        else:
            # A number in `code` is OpenRouter's form, and the only one that its SDK reads.
            self.send(status, {"error": {"type": kind, "message": message, "code": status}})

    def send(self, status: int, body: Json) -> None:
        data = json.dumps(body, ensure_ascii=False).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "17")
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events: Iterator[Event], reply: Reply) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for name, data in events:
            text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
            frame = ((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode()
            # Two chunks, because a network does not keep to the borders of events.
            for half in (frame[: len(frame) // 2], frame[len(frame) // 2 :]):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(half), half))
            if reply.fault and "TABLE" in text:
                break
        if reply.fault == "cut":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Upstream(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()
