"""Write the JSON Schemas in this folder from the pydantic models.

Run it after any change to them: python protocol/schemas/generate.py
"""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from upliftbench.spec.card import Card
from upliftbench.spec.comparison import VersionComparison
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.protocol import PROTOCOL_VERSION
from upliftbench.spec.tasks import TaskSet


class AsTyped(GenerateJsonSchema):
    """A task set's shorthands, which pydantic's own schema would refuse."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """One item may stand for a list of one, and an answer's text for an example."""
        listed = super().function_before_schema(schema)
        if not (item := listed.get("items")):
            return listed
        if schema["function"]["function"].__name__ == "_as_examples":
            item = {"anyOf": [item, {"type": ["string", "number"]}]}
        return {"anyOf": [item, listed | {"items": item}]}


def schemas() -> dict[str, str]:
    """Each file's name and text."""
    head = {
        "$schema": GenerateJsonSchema.schema_dialect,
        "$comment": f"UpliftBench protocol {PROTOCOL_VERSION}. Written by generate.py.",
    }
    bodies = {
        "card.schema.json": Card.model_json_schema(),
        "taskset.schema.json": TaskSet.model_json_schema(schema_generator=AsTyped),
        "estimate.schema.json": Estimate.model_json_schema(),
        "comparison.schema.json": VersionComparison.model_json_schema(),
    }
    return {name: json.dumps(head | body, indent=2) + "\n" for name, body in bodies.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        path = Path(__file__).with_name(name)
        path.write_bytes(text.encode())
        print(f"Wrote {path}")
