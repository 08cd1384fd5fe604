#!/usr/bin/env python3
"""Prints the API reference, from crds/."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
Schema = dict[str, Any]
BOUNDS = {"minimum": "at least {}", "maximum": "at most {}", "maxItems": "up to {} items"}


def type_of(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema.get("type") == "array":
        return f"list of {type_of(schema['items'])}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"map of {type_of(schema['additionalProperties'])}"
    return "time" if schema.get("format") == "date-time" else str(schema.get("type", "integer or string"))


def rows(path: str, schema: Schema, seen: dict[str, str]) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        notes = [type_of(field), *(words.format(field[key]) for key, words in BOUNDS.items() if key in field)]
        if name in schema.get("required", []):
            notes.append("required")
        if field.get("default", {}) != {}:
            notes.append(f"default `{json.dumps(field['default'])}`")
        inner, own = field.get("items", field), path + name + ("[]." if "items" in field else ".")
        first = seen.setdefault(json.dumps(inner["properties"]), own) if "properties" in inner else own
        meaning = field.get("description", "") + ("" if first == own else f" Its fields are as in `{first[:-1]}`.")
        yield f"| `{path}{name}` | {'; '.join(notes)} | {' '.join(meaning.replace('|', '&#124;').split())} |"
        if first == own:
            yield from rows(own, inner, seen)


def page() -> str:
    lines = ["# API reference", "", "Generated from `crds/` by `make generate`."]
    for name in ("trainingjobs", "acceleratorpools", "trainingbudgets"):
        crd = yaml.safe_load((ROOT / "crds" / f"{name}.yaml").read_text())["spec"]
        version, kind = crd["versions"][0], crd["names"]["kind"]
        schema = version["schema"]["openAPIV3Schema"]
        scope = "namespaced" if crd["scope"] == "Namespaced" else "cluster-scoped"
        lines += ["", f"## {kind}", "", f"`{crd['group']}/{version['name']}`, {scope}. {schema['description'].strip()}"]
        for part in ("spec", "status"):
            about = schema["properties"][part].get("description", "").strip()
            lines += ["", f"### {kind} {part}", "", *([about, ""] if about else [])]
            lines += ["| Field | Type | Meaning |", "|---|---|---|", *rows("", schema["properties"][part], {})]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.stdout.write(page())
