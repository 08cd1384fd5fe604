"""The chart on a real API server, from install to uninstall."""

import json
import re
import unittest

from harness import PUBLISHED, SandboxTest, condition, template
from local_cluster import CHART, PROGRAMS, CommandError, run, wait_for


class HelmTest(SandboxTest):
    def rendered(self, *values):
        return self.sandbox.helm("template", "t", CHART, *(f"--set={each}" for each in values))

    def test_bad_values_are_refused_by_name(self):
        for value, name in {
            "replicaCont=3": "replicaCont",
            "replicaCount=many": "replicaCount",
            "mode=observe": "mode",
            "prometheus.url=prometheus:9090": "url",
            "tuning.profile-window=soon": "profile-window",
            "google.cluster=mine": "cluster",
            "google.refreshPrices=true": "google.workloadIdentity",
            "google.capacityAdvice=true": "google.cluster",
            "mode=Observe": "prometheus.url",
            "members[0].name=west": "either kubeconfigSecret or server",
            "members[0].name=local,members[0].kubeconfigSecret=s": "local is taken",
            "members[0].name=West,members[0].kubeconfigSecret=s": "name",
            "members[0].name=west,members[0].server=https://127.0.0.1": "google.workloadIdentity",
            "egress.cloud-egress-usd=free": "cloud-egress-usd",
            "operatorUsers={a}": "mode=Member",
        }.items():
            with self.assertRaises(CommandError) as refusal:
                self.rendered(value)
            self.assertIn(name, str(refusal.exception).split("\n", 1)[1])

    def test_the_operator_takes_every_argument_that_the_chart_can_give(self):
        schema = json.loads((CHART / "values.schema.json").read_text())["properties"]
        tunings = schema["tuning"]["properties"]
        # Observe mode has no members, so they are rendered apart.
        with_members = self.rendered(
            "members[0].name=west,members[0].kubeconfigSecret=s,members[0].context=c,members[0].prometheus.cluster=w",
            "members[1].name=east,members[1].server=https://127.0.0.1,members[1].certificateAuthority=YQ==",
            "members[1].prometheus.url=http://127.0.0.1,members[1].prometheus.credentialsSecret=p",
            "prometheus.url=http://127.0.0.1,prometheus.cluster=home,google.workloadIdentity=true",
        )
        members = [json.loads(each) for each in re.findall(r'- ("--member=.*")', with_members)]
        self.assertEqual(len(members), 2)
        text = self.rendered(
            *(f"egress.{name}=0.5" for name in schema["egress"]["properties"]),
            *(f"tuning.{name}={'5' if name == 'removals-per-minute' else '1m'}" for name in tunings),
            "jobLogs.enabled=false,mode=Observe,drain=true,namespaces={a,b},discovery.nodePools={x*},placeholderImage=pause",
            "prometheus.url=http://127.0.0.1,prometheus.cluster=c,prometheus.headers.X-Org=o,prometheus.googleAuth=true",
            "google.capacityAdvice=true",
            "preemption.enabled=false,discovery.computeClasses={x*},discovery.karpenterNodePools={x*}",
            "prometheus.user=u,prometheus.credentialsSecret=s,prometheus.caConfigMap=m",
            "google.workloadIdentity=true,google.refreshPrices=true,google.cluster=projects/p/locations/l/clusters/c",
            *(f"google.endpoints.{api}=http://127.0.0.1" for api in ("gke", "compute", "billing", "metadata")),
        )
        arguments = re.findall(r'- "(--.*)"', text)
        offered = set(re.findall(r"--[a-z-]+", run(PROGRAMS / "trimtab-operator", "--help")))
        elsewhere = {
            "--help",
            "--version",
            "--kubeconfig",
            "--context",
            "--google-token-file",
            "--prometheus-token-file",
        }
        self.assertEqual({each.split("=")[0] for each in arguments + members}, offered - elsewhere)
        with self.assertRaisesRegex(CommandError, "cannot read /absent"):
            run(PROGRAMS / "trimtab-operator", *arguments, "--kubeconfig=/absent")
        with self.assertRaisesRegex(CommandError, "--member: two are named west"):
            kubeconfig = f"--kubeconfig={self.sandbox.folder / 'operator.kubeconfig'}"
            run(PROGRAMS / "trimtab-operator", kubeconfig, *members, members[0])

    def test_a_member_gets_only_roles_and_the_scraping_of_trainers(self):
        for flavor, monitor in {"PrometheusOperator": "PodMonitor", "Google": "ClusterPodMonitoring"}.items():
            text = self.rendered(f"mode=Member,monitoring.flavor={flavor},operatorUsers={{robot}}")
            kinds = {"ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", monitor}
            self.assertEqual(set(re.findall(r"^kind: (\w+)", text, re.MULTILINE)), kinds)
            self.assertEqual(text.count('kind: User, name: "robot"'), 3)
            self.assertNotRegex(text, r"apiGroups: \[trimtab|port: metrics|secrets")

    def test_both_flavors_scrape_the_operator_and_the_trainers_and_load_the_alerts(self):
        for flavor, kinds in {
            "PrometheusOperator": ["PodMonitor", "PodMonitor", "PrometheusRule"],
            "Google": ["ClusterPodMonitoring", "ClusterPodMonitoring", "ClusterRules"],
            "Google,namespaces={a}": ["ClusterPodMonitoring", "PodMonitoring", "ClusterRules"],
        }.items():
            text = self.rendered(f"monitoring.flavor={flavor}")
            self.assertCountEqual(re.findall(r"apiVersion: monitoring\..*\nkind: (\w+)", text), kinds)
            self.assertIn("port: trimtab-steps", text)

    @unittest.skipUnless(PUBLISHED.is_dir(), "the published CRDs are not at hand")
    def test_the_published_crds_accept_the_monitors(self):
        for path in PUBLISHED.glob("monitoring.*.yaml"):
            self.sandbox.kubectl("apply", "--server-side", "--filename", path)
        # Only the namespaced kind's CRD is at hand. In Google's pod_types.go the cluster's kind has the same fields,
        # and allows one more target label.
        spec = self.sandbox.get("crd", "podmonitorings.monitoring.googleapis.com")["spec"]
        spec |= {"scope": "Cluster", "names": {"kind": "ClusterPodMonitoring", "plural": "clusterpodmonitorings"}}
        for version in spec["versions"]:
            fields = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
            fields["targetLabels"]["properties"]["metadata"]["items"].get("enum", []).append("namespace")
        metadata = {"name": "clusterpodmonitorings.monitoring.googleapis.com"}
        crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata}
        self.sandbox.kubectl("create", "--filename=-", stdin=json.dumps(crd | {"spec": spec}))
        self.sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")
        for flavor in ("PrometheusOperator", "Google", "Google,namespaces={default}"):
            text = self.rendered(f"monitoring.flavor={flavor}")
            monitors = [each for each in text.split("\n---\n") if re.search(r"\nkind: (Cluster)?PodMonitor", each)]
            self.assertEqual(len(monitors), 2)
            for monitor in monitors:
                self.sandbox.kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", stdin=monitor)

    def test_two_replicas_are_admitted_under_restricted_pod_security_with_narrow_rights(self):
        self.sandbox.kubectl("create", "namespace", "strict")
        self.sandbox.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
        self.assertIn("trimtab doctor", self.sandbox.helm("install", "second", CHART, "--namespace=strict"))
        self.addCleanup(self.sandbox.helm, "uninstall", "second", "--namespace=strict")
        wait_for("the pods", lambda: len(self.sandbox.items("pods", "-n", "strict")) == 2)
        self.assertEqual([len(self.sandbox.items(kind, "-n", "strict")) for kind in ("pdb", "networkpolicy")], [1, 1])
        for each in self.sandbox.items("configmaps", "-n", "strict", "-l", "grafana_dashboard=1"):
            ((name, text),) = each["data"].items()
            self.assertEqual(text, (CHART / "dashboards" / name.removeprefix("trimtab-")).read_text())

        roles = self.sandbox.items("clusterroles,roles", "-A", "-l", "app.kubernetes.io/instance=second")
        self.assertNotRegex(json.dumps([role["rules"] for role in roles]), r"\*|secrets")
        for role, verb in (("view", "list"), ("edit", "create")):
            self.sandbox.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
            self.assertEqual(self.sandbox.kubectl("auth", "can-i", verb, "trainingjobs", f"--as={role}"), "yes\n")
        self.assertRaises(CommandError, self.sandbox.kubectl, "auth", "can-i", "create", "trainingjobs", "--as=view")

    def test_it_keeps_to_the_chosen_namespaces(self):
        self.sandbox.kubectl("create", "namespace", "chosen")
        self.addCleanup(self.sandbox.upgrade)
        self.sandbox.upgrade("namespaces={chosen}")
        self.add_pool("limited")
        self.add_job("outside")
        self.add_job("inside", "chosen")
        self.running("inside", namespace="chosen")
        self.assertIn("has not seen this job", self.sandbox.trimtab("explain", "outside"))
        operator = "--as=system:serviceaccount:trimtab-system:trimtab-operator"
        self.assertRaises(CommandError, self.sandbox.kubectl, "auth", "can-i", "create", "jobs", operator)
        self.finish("inside", "chosen")

    def test_the_documented_upgrade_stores_a_new_field(self):
        field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/discountPercent"
        older = json.dumps([{"op": "remove", "path": field}])
        self.sandbox.kubectl("patch", "crd", "acceleratorpools.trimtab.dev", "--type=json", "--patch", older)
        with self.assertRaises(CommandError) as examined:
            self.sandbox.trimtab("doctor")
        self.assertIn("it lacks spec.discountPercent", examined.exception.output)

        crds = self.sandbox.helm("show", "crds", CHART)
        self.sandbox.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=crds)
        self.sandbox.upgrade()
        self.add_pool("discounted", nodeHourlyUSD=2, discountPercent=25)
        self.pool_until("discounted", lambda status: status["nodeHourlyUSD"] == 1.5)

    def test_a_drain_strands_nothing_and_an_uninstall_keeps_every_job(self):
        self.add_pool("kept", minNodes=1, idleTimeout="1h")
        self.add_job("saver", gpu={"chips": 2})
        brief = self.checkpoint("brief").with_suffix(".finish")
        self.add_job(
            "brief", checkpoint=None, template=template("sh", "-c", f"until [ -e {brief} ]; do sleep 0.1; done")
        )
        self.running("brief")
        step = self.training("saver")["progress"]["step"]

        self.sandbox.upgrade("drain=true")
        self.assertEqual(self.explained("saver", "Placed", "Suspended"), "the operator is draining")
        self.pool_until("kept", lambda status: "1 job must still" in condition(status, "Drained").get("message", ""))
        self.finish("brief")
        self.sandbox.kubectl("wait", "acceleratorpools", "--all", "--for=condition=Drained", "--timeout=2m")
        self.sandbox.command("stop", "operator")
        self.sandbox.helm("uninstall", "trimtab")
        self.assertEqual(self.sandbox.items("nodes") + self.sandbox.items("pods", "-n", "trimtab-system"), [])
        self.assertNotIn(
            "trimtab.dev/outcome", json.dumps([pod["metadata"] for pod in self.sandbox.items("pods", "-A")])
        )
        self.assertEqual(len(self.sandbox.items("tj")), 2)

        self.sandbox.upgrade()
        self.assertGreaterEqual(self.training("saver", attempt=2)["attempts"][1]["firstStep"], step)


if __name__ == "__main__":
    unittest.main()
