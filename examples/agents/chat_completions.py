"""An agent on Chat Completions, behind `buckler serve --upstream URL`. It needs `openai` and OPENAI_API_KEY.

A blocked call arrives as a marker in the text, so the loop may run every call that it sees.
"""

from typing import Any

from database import CLASSIFIER_CONTEXT, DESCRIPTION, MAX_TURNS, SCHEMA, parse_arguments, run_sql
from openai import OpenAI


def main() -> None:
    args = parse_arguments(__doc__)
    client = OpenAI(base_url=f"{args.base_url}/v1")
    messages: list[Any] = [{"role": "user", "content": args.prompt}]
    for _ in range(MAX_TURNS):
        completion = client.chat.completions.create(
            model=args.model,
            messages=messages,
            tools=[
                {"type": "function", "function": {"name": "run_sql", "description": DESCRIPTION, "parameters": SCHEMA}}
            ],
            extra_body={"plugins": [{"id": "armor", "classifier_context": CLASSIFIER_CONTEXT}]},
        )
        for result in getattr(completion, "safeguard_results", []):
            for call_id, verdict in result["status"]["tool_uses"].items():
                if verdict.get("outcome") == "flagged":
                    print(f"Blocked {call_id}: {verdict.get('explanation')}")
        message = completion.choices[0].message
        messages.append(message)
        if message.content:
            print(message.content)
        if not message.tool_calls:
            return
        for call in message.tool_calls:
            if call.type == "function":
                messages.append({"role": "tool", "tool_call_id": call.id, "content": run_sql(call.function.arguments)})
    raise SystemExit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
