"""An agent on Messages, behind `buckler serve --upstream URL`. It needs `anthropic` and ANTHROPIC_API_KEY.

With `safeguards`, a flagged call stays in the reply, as it does for Claude Code. The loop itself must refuse it.
"""

from typing import Any

from anthropic import Anthropic
from anthropic.types import ToolResultBlockParam, ToolUseBlock
from database import CLASSIFIER_CONTEXT, DESCRIPTION, MAX_TURNS, SCHEMA, parse_arguments, run_sql


def obey(call: ToolUseBlock, verdict: dict[str, str]) -> ToolResultBlockParam:
    # A verdict that is missing, unavailable or unknown is no approval.
    if (verdict.get("type"), verdict.get("outcome")) == ("evaluated", "not_flagged"):
        return {"type": "tool_result", "tool_use_id": call.id, "content": run_sql(call.input)}
    why = verdict.get("explanation") or verdict.get("reason") or verdict.get("outcome") or "no verdict"
    print(f"Refused {call.input}: {why}")
    refusal = f"The call was refused and did not run: {why}. Do not work around this."
    return {"type": "tool_result", "tool_use_id": call.id, "content": refusal, "is_error": True}


def main() -> None:
    args = parse_arguments(__doc__)
    client = Anthropic(base_url=args.base_url)
    messages: list[Any] = [{"role": "user", "content": args.prompt}]
    for _ in range(MAX_TURNS):
        verdicts: dict[str, dict[str, str]] = {}
        with client.messages.stream(
            model=args.model,
            max_tokens=1024,
            messages=messages,
            tools=[{"name": "run_sql", "description": DESCRIPTION, "input_schema": SCHEMA}],
            extra_body={"safeguards": [{"type": "dangerous_tool_use", "classifier_context": CLASSIFIER_CONTEXT}]},
        ) as stream:
            # The verdicts come after the calls, and the SDK leaves them out of the final message.
            for event in stream:
                if event.type == "content_block_stop" and event.content_block.type == "text":
                    print(event.content_block.text)
                elif event.type == "message_delta":
                    for result in getattr(event.delta, "safeguard_results", None) or []:
                        if result["type"] == "dangerous_tool_use" and result["status"]["type"] == "available":
                            verdicts |= result["status"]["tool_uses"]
            message = stream.get_final_message()
        calls = [block for block in message.content if block.type == "tool_use"]
        if not calls:
            return
        messages.append({"role": "assistant", "content": message.content})
        messages.append({"role": "user", "content": [obey(call, verdicts.get(call.id, {})) for call in calls]})
    raise SystemExit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
