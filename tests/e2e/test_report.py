"""trimtab report and Observe mode, on a cluster with three wastes and one good job."""

import csv
import json
import os
import re
import unittest

from harness import SandboxTest
from local_cluster import PROGRAMS, run, wait_for

from dashboards import shown

# At $3,600 an hour for each node of one GPU, a second costs a dollar.
SECONDS = 25
HOSTILE = "<img src=x onerror=alert(1)>"

# It uses the page as a reader would, and writes down what was shown.
READER = """
const rows = () => [...document.querySelectorAll('#entries tbody')].filter((each) => each.offsetHeight > 0)
  .map((each) => each.rows[0].cells[1].textContent.replace(/^Node.*/, 'Node'));
const sortBy = (name) => [...document.querySelectorAll('#entries button')]
  .find((each) => each.textContent == name).click();
const seen = {actions: [...document.querySelectorAll('#actions b')].map((each) => each.textContent)};
sortBy('WORKLOAD');
seen.byName = rows();
sortBy('SAVING');
sortBy('SAVING');
seen.bySaving = rows().slice(0, 2);
Object.assign(document.getElementById('filter'), {value: 'INPUT-bound job'}).dispatchEvent(new Event('input'));
seen.filtered = rows();
document.body.append(Object.assign(document.createElement('pre'), {id: 'seen', textContent: JSON.stringify(seen)}));
"""


def pod(activity):
    command = ["sh", "-c", f"echo {activity} >$SANDBOX_ACCELERATOR; exec sleep infinity"]
    container = {"name": "main", "image": "none", "command": command, "resources": {"limits": {"nvidia.com/gpu": 1}}}
    return {"containers": [container], "restartPolicy": "Never", "tolerations": [{"operator": "Exists"}]}


class ReportTest(SandboxTest):
    up_arguments = ("--audit",)

    def report(self, *flags):
        return run(
            PROGRAMS / "trimtab",
            "report",
            f"--since={SECONDS}s",
            f"--kubeconfig={self.reader}",
            f"--prometheus-url={self.sandbox.url('prometheus')}",
            *flags,
        )

    def requests_by(self, account, since=0):
        lines = (self.sandbox.folder / "logs" / "audit.log").read_text().splitlines()[since:]
        entries = [entry for entry in map(json.loads, lines) if entry["user"]["username"].endswith(account)]
        return {(entry["verb"], entry.get("objectRef", {}).get("resource")) for entry in entries}

    def make_reader(self):
        """It may do anything, so that only the report's own restraint keeps it from writing."""
        self.sandbox.kubectl("create", "serviceaccount", "reader")
        self.sandbox.kubectl(
            "create", "clusterrolebinding", "reader", "--clusterrole=cluster-admin", "--serviceaccount=default:reader"
        )
        config = json.loads((self.sandbox.folder / "kubeconfig").read_text())
        config["users"][0]["user"] = {"token": self.sandbox.kubectl("create", "token", "reader").strip()}
        self.reader = self.sandbox.folder / "reader.kubeconfig"
        self.reader.write_text(json.dumps(config))

    def test_three_wastes_are_found_by_reading_alone(self):
        self.make_reader()
        self.add_pool("gpus", scaling="Fixed", maxNodes=4, nodeHourlyUSD=3600)
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": "lab-0", "labels": {"notebook-name": "lab"}},
                "spec": pod("0 0.3"),
            }
        )
        for name, activity in (("starved", "0.06 0.7"), ("good", "0.5 0.8")):
            template = {"metadata": {"labels": {"team": "vision"}}, "spec": pod(activity)}
            self.apply(
                {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}}
            )
        steady = f"count(DCGM_FI_DEV_FB_USED offset {SECONDS + 3}s > 0)"
        wait_for("a full window", lambda: self.sandbox.query(steady) == [3])

        report = json.loads(self.report("-o", "json", "--by=team,namespace"))
        found = {
            each["name"] if each["kind"] != "Node" else "node": (
                each["kind"],
                each["finding"],
                round(each["costUSD"], 2),
                round(each["savingUSD"], 2),
            )
            for each in report["workloads"] + report["nodes"]
        }
        self.assertEqual(
            found,
            {
                "lab": ("Notebook", "idle", 25, 25),
                "starved": ("Job", "input-bound", 25, 20),
                "good": ("Job", None, 25, 0),
                "node": ("Node", "idle", 25, 25),
            },
        )
        self.assertEqual(
            (report["totals"]["team"][0]["group"], round(report["totals"]["team"][0]["costUSD"])), ("vision", 50)
        )
        self.assertIn("accelerators cost $100.00, and $70.00 of that", self.report())
        self.assertNotIn("\033", self.report())
        self.assertEqual(len(list(csv.DictReader(self.report("-o", "csv").splitlines()))), 4)
        self.check_page()
        self.assertEqual({verb for verb, _ in self.requests_by("default:reader")}, {"list"})
        self.check_observe_mode()

        self.sandbox.command("stop", "operator")
        self.sandbox.helm("uninstall", "trimtab")
        self.sandbox.kubectl("delete", "crds", "--all")
        at_list_prices = 4 * 0.8536 * SECONDS / 3600
        wait_for(
            "the list prices", lambda: abs(json.loads(self.report("-o", "json"))["costUSD"] - at_list_prices) < 1e-4
        )

    def check_page(self):
        page = self.sandbox.folder / "report.html"
        page.write_text(self.report("-o", "html", f"--by={HOSTILE}"))
        self.assertNotRegex(page.read_text(), r"https?:|href=|<script ")
        page.write_text(page.read_text().replace("</body>", f"<script>{READER}</script></body>"))
        flags = "--headless --disable-gpu --disable-quic --no-first-run"
        flags += " --disable-background-networking --disable-component-update --disable-sync"
        flags += " --no-sandbox" * (os.geteuid() == 0)
        dom = run(
            "chromium",
            *flags.split(),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={self.sandbox.folder / 'browser'}",
            "--dump-dom",
            page.as_uri(),
        )
        self.assertEqual(set(re.findall(r'<rect class="(\w+)"', dom)), {"working", "held", "unallocated"})
        self.assertIn("<td>Notebook/lab</td>", dom)
        self.assertEqual(
            json.loads(re.search(r'<pre id="seen">(.*?)</pre>', dom)[1]),
            {
                "byName": ["Notebook/lab", "Node", "Job/starved", "Job/good"],
                "bySaving": ["Job/good", "Job/starved"],
                "filtered": ["Job/starved"],
                "actions": ["Save $25.00", "Save $25.00", "Save $20.00"],
            },
        )
        self.assertRegex(dom, r'<text class="date"[^>]*>20\d\d-\d\d-\d\d \d\d:\d\d')
        self.assertIn("By &lt;img", dom)
        self.assertNotIn("<img", dom)

    def check_observe_mode(self):
        def findings():
            rows = {
                labels["workload"].split("-")[0]: round(usd) for labels, usd in shown(self.sandbox, "fleet: Findings")
            }
            return rows.items() >= {"Notebook/lab": 25, "Job/starved": 20, "Node/gke": 25}.items()

        self.sandbox.upgrade("mode=Observe", f"tuning.observe-window={SECONDS}s")
        since = len((self.sandbox.folder / "logs" / "audit.log").read_text().splitlines())
        self.add_job("ignored")
        wait_for("the findings", findings)
        self.assertAlmostEqual(shown(self.sandbox, "fleet: Spend per hour")[0][1], 4 * 3600, delta=1)
        teams = shown(self.sandbox, "fleet: Spend by team and namespace", team="vision")
        self.assertEqual([round(usd) for labels, usd in teams if labels["use"] == "workloads"], [50])
        wait_for("the lease's renewal", lambda: ("update", "leases") in self.requests_by("trimtab-operator", since))
        writes = {
            each for each in self.requests_by("trimtab-operator", since) if each[0] not in ("get", "list", "watch")
        }
        self.assertEqual(writes, {("update", "leases")})
        for role in self.sandbox.items("clusterroles,roles", "-A", "-l", "app.kubernetes.io/instance=trimtab"):
            for rule in role["rules"] if role["metadata"]["name"] != "trimtab-edit" else []:
                self.assertTrue(rule["resources"] == ["leases"] or set(rule["verbs"]) <= {"get", "list", "watch"}, rule)
        self.doCleanups()


if __name__ == "__main__":
    unittest.main()
