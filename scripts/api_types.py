"""Prints the dashboard's types and shared words. A test fails when the file is out of date.

Usage: python scripts/api_types.py > web/src/shapes.ts
"""

import json

from ctxwatch.core.gauge_words import SOURCE_WORDS
from ctxwatch.server.app import api_app

PLAIN = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}


def type_of(schema: dict) -> str:
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " | ".join(map(type_of, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    kind = schema.get("type")
    if kind == "array":
        return f"{type_of(schema['items'])}[]"
    if kind == "object":
        return f"Record<string, {type_of(schema['additionalProperties'])}>"
    return "null" if kind == "null" else PLAIN.get(kind, "unknown")


def main() -> None:
    print("// Made from the API's schema by scripts/api_types.py.")
    for name, schema in api_app().openapi()["components"]["schemas"].items():
        print(f"\nexport interface {name} {{")
        for field, shape in schema["properties"].items():
            print(f"  {field}: {type_of(shape)};")
        print("}")
    print("\nexport const SOURCE_WORDS: Record<string, string> = {")
    for source, words in SOURCE_WORDS.items():
        print(f"  {source}: {json.dumps(words)},")
    print("};")


if __name__ == "__main__":
    main()
