"""An agent on Responses, behind `buckler serve --upstream URL`. It needs `openai` and OPENAI_API_KEY.

With `custom_item`, a blocked call arrives as an item of its own. The loop sends it back unchanged, with no output.
"""

from typing import Any

from database import CLASSIFIER_CONTEXT, DESCRIPTION, MAX_TURNS, SCHEMA, parse_arguments, run_sql
from openai import OpenAI

ARMOR = {"id": "armor", "output_mode": "custom_item", "classifier_context": CLASSIFIER_CONTEXT}


def main() -> None:
    args = parse_arguments(__doc__)
    client = OpenAI(base_url=f"{args.base_url}/v1")
    # The judge must read the whole conversation, so the gateway refuses `previous_response_id`.
    history: list[Any] = [{"role": "user", "content": args.prompt}]
    for _ in range(MAX_TURNS):
        response = client.responses.create(
            model=args.model,
            input=history,
            tools=[
                {
                    "type": "function",
                    "name": "run_sql",
                    "description": DESCRIPTION,
                    "parameters": SCHEMA,
                    "strict": True,
                }
            ],
            extra_body={"plugins": [ARMOR]},
        )
        # The SDK has no class for the blocked item, and would warn about it.
        items: list[dict[str, Any]] = [item.to_dict(warnings=False) for item in response.output]
        history += items
        if response.output_text:
            print(response.output_text)
        for item in items:
            if item["type"] == "openrouter:armor_blocked":
                print(f"Blocked {item['arguments']}: {item.get('explanation')}")
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return
        for call in calls:
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": run_sql(call.arguments)})
    raise SystemExit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
