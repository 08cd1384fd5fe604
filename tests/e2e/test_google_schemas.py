"""The stand-in GKE and Compute, against Google's discovery documents."""

import json
import os
import re
import unittest
from pathlib import Path

from harness import SandboxTest
from local_cluster import wait_for

SCHEMAS = Path(os.environ.get("TRIMTAB_REFERENCE_DATA", "")) / "gcp-api-schemas.json"
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
CLUSTER = "/v1/projects/sandbox/locations/us-central1/clusters/sandbox"
ZONE = "/compute/v1/projects/sandbox/zones/us-central1-a"
GROUP = f"{ZONE}/instanceGroupManagers/gke-sandbox-gpus-grp"


def mistakes(value, schema, schemas, path=""):
    schema = schemas.get(schema.get("$ref"), schema)
    if schema["type"] == "any":
        return
    if type(value) is not TYPES[schema["type"]] or value not in schema.get("enum", [value]):
        yield f"{path} is {value!r}"
    elif schema.get("format") in ("int64", "uint64") and not value.isdigit():
        yield f"{path} is not a number in a string"
    elif isinstance(value, list):
        for item in value:
            yield from mistakes(item, schema["items"], schemas, path + "[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            field = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            yield from mistakes(item, field, schemas, f"{path}.{key}") if field else [f"{path}.{key} is unknown"]


@unittest.skipUnless(SCHEMAS.exists(), "TRIMTAB_REFERENCE_DATA has no schemas")
class SchemaTest(SandboxTest):
    def method(self, verb, target):
        """The published method that this request is, and its API's schemas."""
        document = json.loads(SCHEMAS.read_text())["compute" if target.startswith("/compute") else "container"]
        path = target.split("?")[0].removeprefix("/compute/v1").removeprefix("/")
        (method,) = (
            each
            for each in document["methods"].values()
            if each["httpMethod"] == verb
            and re.fullmatch(re.sub(r"{[^}]+}", "[^/:]+", each.get("flatPath", each["path"])), path)
        )
        return method, document["schemas"]

    def valid_reply(self, verb, target, body=None):
        method, schemas = self.method(verb, target)
        status, text = self.google(verb, target, body)
        self.assertEqual((status, list(mistakes(json.loads(text), method["response"], schemas))), (200, []), target)
        self.assertTrue(list(mistakes({"status": 1, "other": 2}, method["response"], schemas)))
        return json.loads(text)

    def test_replies_validate_and_requests_that_do_not_are_refused(self):
        self.add_pool("gpus", capacity="Spot", paused=True, tolerations=[{"key": "team", "value": "a"}])
        self.add_pool("tpus", machineType="ct5lp-hightpu-4t", topology="2x4", paused=True)
        self.sandbox.command("stockout", "gpus", "on", "--after=1")
        self.sandbox.command("stockout", "tpus", "on")
        resizing = self.valid_reply("POST", f"{CLUSTER}/nodePools/tpus:setSize", {"nodeCount": 2})["name"]
        growing = self.valid_reply("POST", f"{GROUP}/resize?size=2")["name"]
        self.pool_until("gpus", lambda status: status["nodes"] == 1)
        operations = "/v1/projects/sandbox/locations/us-central1/operations"
        wait_for("its failure", lambda: "error" in self.valid_reply("GET", f"{operations}/{resizing}"))
        for target in (
            f"{CLUSTER}/nodePools",
            f"{CLUSTER}/nodePools/tpus",
            operations,
            GROUP,
            f"{ZONE}/operations/{growing}",
        ):
            self.valid_reply("GET", target)
        self.assertIn("lastAttempt", self.valid_reply("POST", f"{GROUP}/listManagedInstances")["managedInstances"][1])
        self.assertIn("nextPageToken", self.valid_reply("POST", f"{GROUP}/listManagedInstances?maxResults=1"))

        for target in (f"{GROUP}/deleteInstances", f"{CLUSTER}/nodePools/gpus:setSize"):
            method, schemas = self.method("POST", target)
            fields = schemas[method["request"]["$ref"]]["properties"]
            for bad in [{"unknown": 1}, *({name: {"an": "object"}} for name in fields)]:
                self.assertEqual(self.google("POST", target, bad)[0], 400, bad)
            self.valid_reply("POST", target, {name: TYPES[field["type"]]() for name, field in fields.items()})
        for query in ("", "?size=1.5", "?size=-1"):
            self.assertEqual(self.google("POST", f"{GROUP}/resize{query}")[0], 400)


if __name__ == "__main__":
    unittest.main()
