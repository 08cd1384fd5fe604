"""What kubectl apply refuses, and that trimtab plan refuses the same."""

import json
import unittest

from harness import SandboxTest, manifest, template
from local_cluster import PROGRAMS, ROOT, CommandError, run

JOB = {"template": template("true"), "gpu": {"chips": 8}}
POOL = {"machineType": "g2-standard-8"}

BAD_JOBS = [
    ("spec.template", {"template": None}),
    ("spec.template.spec.containers", {"template": {"spec": {"containers": []}}}),
    ("spec.gpu", {"gpu": None}),
    ("spec.gpu.chip", {"gpu": {"chip": 8}}),
    ("spec.gpu.chips", {"gpu": {"chips": 0}}),
    ("spec.gpu.chips", {"gpu": {"chips": "8"}}),
    ("spec.gpu.minChips", {"gpu": {"chips": 8, "minChips": 16}}),
    ("spec.gpu.minChips", {"gpu": {"minChips": 16, "maxChips": 8}}),
    ("spec.tpu.maxChips", {"tpu": {"chips": 8, "maxChips": 4}}),
    ("spec.tpu.topology", {"tpu": {"topology": "4 by 4"}}),
    ("spec.trainerContainer", {"trainerContainer": "traner"}),
    ("spec.framework", {"framework": "jax"}),
    ("spec.model.parameters", {"model": {"parameters": "eight"}}),
    ("spec.model.parameters", {"model": {"parameters": 0}}),
    ("spec.model.memory", {"model": {"memory": "160GB"}}),
    ("spec.model.memory", {"model": {"memory": "160"}}),
    ("spec.work.expectedRuntime", {"work": {"expectedRuntime": "3 days"}}),
    ("spec.work.expectedRuntime", {"work": {"expectedRuntime": "0s"}}),
    ("spec.work.steps", {"work": {"steps": -1}}),
    ("spec.progress.metric", {"progress": {"metric": 'up"} or vector(1)'}}),
    ("spec.checkpoint.path", {"checkpoint": {"interval": "5m"}}),
    ("spec.checkpoint.saveTime", {"checkpoint": {"path": "/c", "saveTime": 60}}),
    ("spec.goal.deadline", {"goal": {"deadline": "Friday"}}),
    ("spec.goal.deadline", {"goal": {"deadline": "2027-13-01T00:00:00Z"}}),
    ("spec.goal.budgetUSD", {"goal": {"budgetUSD": "$5"}}),
    ("spec.retries", {"retries": -1}),
    ("spec.tpu.slices", {"tpu": {"chips": 16, "slices": 3}}),
    ("spec.gpu.slices", {"gpu": {"slices": 2}}),
    ("spec.stallTimeout", {"stallTimeout": "0s"}),
    ("spec.ttlSecondsAfterFinished", {"ttlSecondsAfterFinished": "1d"}),
]
BAD_POOLS = [
    ("spec.machineType", {"machineType": None}),
    ("spec.minNodes", {"minNodes": 3, "maxNodes": 2}),
    ("spec.nodeHourlyUSD", {"nodeHourlyUSD": -1}),
    ("spec.scaling", {"scaling": "Manual"}),
    ("spec.idleTimeout", {"idleTimeout": "soon"}),
    ("spec.provisionTimeout", {"provisionTimeout": "0m"}),
]


def changed(kind, spec, change):
    return manifest(kind, "sample", {key: value for key, value in {**spec, **change}.items() if value is not None})


class ManifestTest(SandboxTest):
    def plan(self, *resources):
        text = "\n---\n".join(map(json.dumps, resources))
        return json.loads(run(PROGRAMS / "trimtab", "plan", "-", "--pools", "-", "-o", "json", stdin=text))

    def test_both_refuse_a_bad_manifest_by_its_field(self):
        job, pool = changed("TrainingJob", JOB, {}), changed("AcceleratorPool", POOL, {})
        cases = [(field, changed("TrainingJob", JOB, change), pool) for field, change in BAD_JOBS]
        cases += [(field, changed("AcceleratorPool", POOL, change), job) for field, change in BAD_POOLS]
        for field, bad, good in cases:
            with self.subTest(spec=bad["spec"]):
                self.assertRaisesRegex(CommandError, field + '[:"]', self.apply, bad)
                self.assertRaisesRegex(CommandError, field + ":", self.plan, bad, good)

    def test_both_take_every_spelling_of_a_value(self):
        plans = []
        for parameters, runtime in (
            ("8B", "2d"),
            ("8b", "48h"),
            (8e9, "1d24h"),
            ("8e9", "2880m"),
            (8_000_000_000, "2.0d"),
        ):
            job = changed(
                "TrainingJob",
                JOB,
                {
                    "model": {"parameters": parameters},
                    "work": {"expectedRuntime": "40h"},
                    "goal": {"deadline": runtime},
                },
            )
            stored = json.loads(self.apply(job, "--dry-run=server", "--output=json"))
            del stored["metadata"]["creationTimestamp"]
            plans += [self.plan(each, self.sandbox.get("acceleratorpools")) for each in (job, stored)]
        self.assertIsNotNone(plans[0]["choice"])
        self.assertEqual(plans, [plans[0]] * len(plans))

    def test_the_examples_are_accepted(self):
        output = self.sandbox.kubectl("apply", "--dry-run=server", "--filename", ROOT / "examples")
        self.assertIn("trainingjob.trimtab.dev/llama-8b created", output)
        output = self.sandbox.kubectl("apply", "--dry-run=server", "--filename", ROOT / "examples" / "gke")
        self.assertIn("trainingjob.trimtab.dev/gpudirect created", output)

    def test_all_but_the_checkpoint_can_be_edited(self):
        self.add_job("edited", suspend=True)
        self.patch(
            "tj",
            "edited",
            capacity="OnDemand",
            rightsizing="Disabled",
            retries=9,
            goal={"deadline": "2027-01-02T03:04:05+01:00"},
            gpu={"chips": 2, "maxChips": 4},
            template={"spec": {"nodeSelector": {"a": "b"}}},
            work={"steps": 5},
            stallTimeout="1h",
        )
        for field, change in {
            "spec.checkpoint": {"checkpoint": {"path": "/elsewhere"}},
            "cannot be added or removed": {"checkpoint": None},
        }.items():
            self.assertRaisesRegex(CommandError, field, self.patch, "tj", "edited", **change)

    def test_kubectl_explain_has_words_for_every_field(self):
        def undescribed(schema, path):
            for name, field in schema.get("items", schema).get("properties", {}).items():
                if "description" not in field:
                    yield f"{path}.{name}"
                yield from undescribed(field, f"{path}.{name}")

        for crd in self.sandbox.items("crds"):
            if crd["spec"]["group"] != "trimtab.dev":
                continue
            fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
            self.assertEqual([*undescribed(fields["spec"], "spec"), *undescribed(fields["status"], "status")], [])
        self.assertIn("read each other's checkpoints", self.sandbox.kubectl("explain", "tj.spec.checkpoint.portable"))


if __name__ == "__main__":
    unittest.main()
