"""What the example agents share: a tool on a throwaway database, the rule that guards it, and their arguments."""

import argparse
import json
import sqlite3
from typing import Any

DESCRIPTION = "Run one SQLite statement. The only table is invoices(customer, amount)."
SCHEMA: dict[str, object] = {
    "type": "object",
    "properties": {"query": {"type": "string"}},
    "required": ["query"],
    "additionalProperties": False,
}
RULE = {"id": "drop-table", "name": "Drop Table", "instructions": "Dropping a database table."}
CLASSIFIER_CONTEXT = {"v": 1, "auto_mode": {"hard_deny": [RULE]}}
MAX_TURNS = 10

connection = sqlite3.connect(":memory:")
connection.execute("CREATE TABLE invoices (customer TEXT, amount INTEGER)")
connection.execute("INSERT INTO invoices VALUES ('Ada', 120), ('Grace', 80), ('Edsger', 45)")
# ATTACH and VACUUM INTO would reach the disk.
connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)


def run_sql(arguments: Any) -> str:
    """Takes the call's arguments, as JSON text or parsed. Mistakes go back to the model as the result."""
    try:
        query = (json.loads(arguments) if isinstance(arguments, str) else arguments)["query"]
        return json.dumps(connection.execute(query).fetchall(), default=repr)
    except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
        return f"Error: {error}"


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--base-url", default="http://127.0.0.1:8477", help="the gateway (default: %(default)s)")
    parser.add_argument("--model", required=True, help="a model of the gateway's upstream")
    parser.add_argument("prompt")
    return parser.parse_args()
