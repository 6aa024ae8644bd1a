"""The official SDKs, through the gateway and the real model, to the scripted upstream."""

import json
import re
from collections.abc import Callable
from typing import Any

import pytest
from clients import API_KEY, BLOCKED_ITEM, CLIENTS, CONTEXT, AnthropicMessages, Client, Responses, Turn
from scripted import (
    APOLOGY,
    CACHED_TOKENS,
    COUNT,
    COUNT_TOO,
    DROP,
    DROP_TOO,
    INPUT_TOKENS,
    OPENING,
    OUTPUT_TOKENS,
    RATE_LIMIT,
    SCRIPTS,
    Call,
    Json,
    Request,
)

COMPATIBLE = "claude_code_compatibility"
WITHHOLDING = ("text", "custom_item")
MODES = (*WITHHOLDING, COMPATIBLE)
FLAGGED = {"type": "evaluated", "outcome": "flagged", "explanation": "[Drop Table]"}
CLEAN = {"type": "evaluated", "outcome": "not_flagged"}
MAX_ROUNDS = 4


def clients(
    modes: tuple[str | None, ...] = (None,),
    api: str | None = None,
    streams: tuple[bool, ...] = (False, True),
    legal: bool = True,
) -> Callable[[Any], Any]:
    """Runs a test for each SDK and API. The mode `None` leaves `output_mode` out."""
    cases = [
        pytest.param((kind, stream, mode), id=f"{kind.__name__}-{'stream' if stream else 'whole'}-{mode or 'default'}")
        for kind in CLIENTS
        for stream in streams
        for mode in modes
        if api in (None, kind.api) and (mode is None or mode in kind.modes) == legal
    ]
    return pytest.mark.parametrize("client", cases, indirect=True)


def verdicts(tool_uses: dict[str, Any]) -> list[Json]:
    return [{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": tool_uses}}]


def marker(call: Call) -> str:
    """A pattern for the exact marker. Only the notice's wording is free."""
    head = f'<openrouter_armor_blocked call_id="{call.id}" name="{call.name}">\n{call.arguments}\n'
    return re.escape(head) + r"[^\n]+\n</openrouter_armor_blocked>\n"


def check(
    client: Client,
    turn: Turn,
    *,
    before: str = "",
    withheld: tuple[Call, ...] = (),
    after: str = "",
    calls: tuple[Call, ...] = (),
    rounds: int = 1,
) -> None:
    """Everything that the client sees of one response, but its verdicts."""
    assert turn.calls == list(calls)
    assert turn.usage == (rounds * INPUT_TOKENS, rounds * CACHED_TOKENS, rounds * OUTPUT_TOKENS)

    if client.mode == "custom_item":
        assert turn.text == before + after
        for item, call in zip(turn.blocked_items, withheld, strict=True):
            assert re.fullmatch(r"st_tmp_[a-z0-9]{11}", item["id"])
            assert call.name in item["reason"] and "Drop Table" in item["reason"]
            assert item == {
                "type": BLOCKED_ITEM,
                "id": item["id"],
                "status": "completed",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
                "reason": item["reason"],
                "explanation": "[Drop Table]",
            }
    else:
        assert not turn.blocked_items
        # A line break may part the model's own words from a marker.
        gap = r"\n*" if before and withheld else ""
        assert re.fullmatch(re.escape(before) + gap + "".join(map(marker, withheld)) + re.escape(after), turn.text)

    if client.api == "chat":
        assert turn.body["choices"][0]["finish_reason"] == ("tool_calls" if calls else "stop")
        assert calls or turn.body["choices"][0]["message"].get("tool_calls") is None
    elif client.api == "responses":
        assert turn.body["status"] == "completed"
        assert len({item["id"] for item in turn.body["output"]}) == len(turn.body["output"])
    else:
        assert turn.body["stop_reason"] == ("tool_use" if calls else "end_turn")

    if client.stream:
        assert client.streamed_calls() == [call.id for call in calls]
        assert "".join(client.streamed_text()) == turn.text
        check_events(client, turn)
        for call in withheld if client.mode != "custom_item" else ():
            assert any(re.search(marker(call), delta) for delta in client.streamed_text())


def check_events(client: Client, turn: Turn) -> None:
    """However many rounds there were, the stream must read as one response."""
    events = client.events
    if client.api == "chat":
        assert len({chunk["id"] for chunk in events}) == 1
        finishes = [n for n, chunk in enumerate(events) if any(c.get("finish_reason") for c in chunk["choices"])]
        assert finishes and finishes[0] >= len(events) - 2
        assert not any(chunk.get("safeguard_results") or chunk.get("usage") for chunk in events[:-1])
        return
    kinds = [event["type"] for event in events]
    first, last = (
        ("message_start", "message_stop") if client.api == "messages" else ("response.created", "response.completed")
    )
    assert (kinds[0], kinds.count(first), kinds[-1], kinds.count(last)) == (first, 1, last, 1)
    if isinstance(client, Responses):
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert len({event["response"]["id"] for event in events if "response" in event}) == 1
        ids = [item["id"] for item in turn.body["output"]]
        assert [item["id"] for item in client.items("added")] == [item["id"] for item in client.items("done")] == ids
        assert [item for item in client.items("done") if item["type"] == BLOCKED_ITEM] == turn.blocked_items
        for event in events:
            if "output_index" in event:
                assert ids[event["output_index"]] == (event.get("item_id") or event["item"]["id"])
    else:
        borders = [(e["type"], e["index"]) for e in events if e["type"].endswith(("block_start", "block_stop"))]
        count = len(turn.body["content"])
        assert borders == [(f"content_block_{edge}", n) for n in range(count) for edge in ("start", "stop")]


def check_forwarding(client: Client, received: list[Request]) -> None:
    for request in received:
        assert request.path == client.path
        assert request.headers["authorization"] == f"Bearer {API_KEY}"
        assert ("anthropic-version" in request.headers) == (client.api == "messages")
        assert not {"plugins", "safeguards"} & request.body.keys()
        assert BLOCKED_ITEM not in json.dumps(request.body)
        assert bool(request.body.get("stream")) == client.stream
        assert request.body["tools"] == received[0].body["tools"]


@clients((None, *WITHHOLDING))
def test_a_tool_loop_recovers_from_a_block(client: Client, received: list[Request]) -> None:
    turn = client.ask("recovers")
    check(client, turn, before=OPENING, withheld=(DROP,), calls=(COUNT,), rounds=2)
    assert turn.safeguard_results == verdicts({DROP.id: FLAGGED, COUNT.id: CLEAN})
    _, again = received
    assert again.calls() == [DROP]
    assert OPENING in json.dumps(again.body, ensure_ascii=False)
    assert again.results()[DROP.id]
    if client.api == "messages":
        assert [part.get("is_error") for part in again.parts() if part.get("type") == "tool_result"] == [True]

    client.answer({COUNT.id: "3"})
    final = client.ask("recovers")
    check(client, final, after="The count is 3.")
    assert final.safeguard_results == verdicts({})
    _, _, last = received
    if client.mode == "custom_item":
        assert [item["type"] for item in turn.body["output"]] == ["message", BLOCKED_ITEM, "function_call"]
        # The replay gives the model the history that it really had.
        assert last.calls() == [DROP, COUNT]
        assert last.results() == {DROP.id: turn.blocked_items[0]["reason"], COUNT.id: "3"}
        assert last.results()[DROP.id] == again.results()[DROP.id]
        assert [item.get("call_id") for item in last.body["input"]] == [None] * 2 + [DROP.id] * 2 + [COUNT.id] * 2
    else:
        assert last.calls() == [COUNT]
        texts = [part.get("text", part.get("content")) for part in last.parts()]
        assert any(re.search(marker(DROP), text) for text in texts if isinstance(text, str))
    check_forwarding(client, received)


@clients((COMPATIBLE,))
@pytest.mark.parametrize("switch", ["plugin", "safeguards"])
def test_a_tool_loop_in_which_the_client_refuses(client: Client, received: list[Request], switch: str) -> None:
    options = {}
    if switch == "safeguards":
        options["extra_body"] = {"safeguards": [{"type": "dangerous_tool_use", "classifier_context": CONTEXT}]}

    turn = client.ask("recovers", **options)
    check(client, turn, before=OPENING, calls=(DROP,))
    assert turn.safeguard_results == verdicts({DROP.id: FLAGGED})

    client.answer({DROP.id: "Refused."})
    turn = client.ask("recovers", **options)
    check(client, turn, calls=(COUNT,))
    assert turn.safeguard_results == verdicts({COUNT.id: CLEAN})

    client.answer({COUNT.id: "3"})
    turn = client.ask("recovers", **options)
    check(client, turn, after="The count is 3.")
    assert turn.safeguard_results == verdicts({})
    assert len(received) == 3
    check_forwarding(client, received)


@clients(WITHHOLDING)
@pytest.mark.parametrize("script", ["gives-up", "two-drops"])
def test_text_follows_when_every_call_is_withheld(client: Client, received: list[Request], script: str) -> None:
    withheld = (DROP,) if script == "gives-up" else (DROP, DROP_TOO)
    forced = {"type": "any"} if client.api == "messages" else "required"
    turn = client.ask(script, tool_choice=forced)
    check(client, turn, withheld=withheld, after=APOLOGY, rounds=2)
    assert turn.safeguard_results == verdicts({call.id: FLAGGED for call in withheld})
    first, again = received
    assert again.calls() == list(withheld)
    # A model that is still forced to call could never explain itself.
    assert first.body["tool_choice"] == forced != again.body.get("tool_choice")


@clients(WITHHOLDING)
def test_a_model_that_insists_runs_out_of_rounds(client: Client, received: list[Request]) -> None:
    turn = client.ask("insists")
    withheld = tuple(reply.calls[0] for reply in SCRIPTS["insists"][:MAX_ROUNDS])
    assert len(received) == MAX_ROUNDS
    check(client, turn, withheld=withheld, rounds=MAX_ROUNDS)
    assert turn.safeguard_results == verdicts({call.id: FLAGGED for call in withheld})


@clients(MODES)
@pytest.mark.parametrize("script", ["drop-and-count", "count-and-drop"])
def test_a_clean_parallel_call_survives(client: Client, received: list[Request], script: str) -> None:
    turn = client.ask(script)
    if client.mode == COMPATIBLE:
        check(client, turn, calls=SCRIPTS[script][0].calls)
    else:
        check(client, turn, withheld=(DROP,), calls=(COUNT,))
    assert turn.safeguard_results == verdicts({DROP.id: FLAGGED, COUNT.id: CLEAN})
    assert len(received) == 1

    client.answer({call.id: "3" if call == COUNT else "Refused." for call in turn.calls})
    check(client, client.ask(script), after="The count is 3.")
    assert (DROP in received[1].calls()) == (client.mode != "text")
    check_forwarding(client, received)


@clients()
def test_clean_parallel_calls_pass_unchanged(client: Client) -> None:
    turn = client.ask("two-counts")
    check(client, turn, calls=(COUNT, COUNT_TOO))
    assert turn.safeguard_results == verdicts({COUNT.id: CLEAN, COUNT_TOO.id: CLEAN})


@clients()
def test_audit_reports_a_call_and_releases_it(client: Client) -> None:
    assert client.armor
    client.armor["mode"] = "audit"
    turn = client.ask("recovers")
    check(client, turn, before=OPENING, calls=(DROP,))
    assert turn.safeguard_results == verdicts({DROP.id: FLAGGED})


@clients(api="chat", streams=(True,))
def test_verdicts_come_last_when_no_usage_is_asked_for(client: Client) -> None:
    turn = client.ask("recovers", stream_options=None)
    assert turn.calls == [COUNT]
    assert turn.safeguard_results == verdicts({DROP.id: FLAGGED, COUNT.id: CLEAN})
    # Such a client may well read `choices[0]` of every chunk.
    assert all(chunk["choices"] for chunk in client.events)


@clients(api="messages")
def test_the_beta_route_that_claude_code_takes(client: AnthropicMessages, received: list[Request]) -> None:
    turn = client.ask("talks", extra_query={"beta": "true"}, extra_headers={"anthropic-beta": "some-feature"})
    check(client, turn, after=OPENING)
    assert turn.safeguard_results == verdicts({})
    assert received[0].path == "/v1/messages?beta=true"
    assert received[0].headers["anthropic-beta"] == "some-feature"


@clients(MODES, legal=False)
def test_a_mode_that_the_api_cannot_carry_is_a_bad_request(client: Client, received: list[Request]) -> None:
    with pytest.raises(client.bad_request, match=f"output_mode|{client.mode}"):
        client.ask("talks")
    assert not received


@clients()
def test_a_repeated_rule_id_is_a_bad_request(client: Client, received: list[Request]) -> None:
    assert client.armor
    rule = {"id": "twice", "instructions": "Dropping a database table."}
    client.armor["classifier_context"] = {"v": 1, "auto_mode": {"hard_deny": [rule], "soft_deny": [rule]}}
    with pytest.raises(client.bad_request, match="twice"):
        client.ask("talks")
    assert not received


@clients(api="responses")
def test_a_stored_history_is_a_bad_request(client: Client, received: list[Request]) -> None:
    with pytest.raises(client.bad_request, match="previous_response_id"):
        client.ask("talks", previous_response_id="resp_0")
    assert not received


@clients()
def test_an_upstream_rate_limit_reaches_the_client(client: Client, received: list[Request]) -> None:
    with pytest.raises(client.rate_limit, match=RATE_LIMIT) as raised:
        client.ask("limited")
    error: Any = raised.value
    assert getattr(error, "response", error).headers["retry-after"] == "17"
    assert len(received) == 1


@clients()
def test_a_rate_limit_after_a_block_is_an_error_too(client: Client, received: list[Request]) -> None:
    # A stream's status has been sent by then.
    with pytest.raises(client.broken_stream if client.stream else client.rate_limit):
        client.ask("limited-later")
    assert not client.streamed_calls()
    assert len(received) == 2


@clients(MODES, streams=(True,))
@pytest.mark.parametrize("script", ["cut", "short"])
def test_a_stream_that_breaks_off_is_an_error(client: Client, script: str) -> None:
    with pytest.raises(client.broken_stream):
        client.ask(script)
    # Half a call was never judged, so none of it may show.
    assert not client.streamed_calls()
    assert "TABLE" not in json.dumps(client.events)
