"""The dashboards, by the rules of github.com/grafana/dashboard-linter that apply to Prometheus."""

import json
import re
import tempfile
import unittest

from local_cluster import CHART, PROGRAMS, run

# The linter knows these among Grafana's units.
UNITS = {"currencyUSD", "percentunit", "short", "s", "ops", "reqps"}


class LintTest(unittest.TestCase):
    def setUp(self):
        self.boards = [json.loads(file.read_text()) for file in sorted((CHART / "dashboards").glob("*.json"))]
        self.panels = [panel for board in self.boards for panel in board["panels"]]
        self.queries = [target["expr"] for panel in self.panels for target in panel["targets"]]
        self.queries += [each["expr"] for board in self.boards for each in board["annotations"]["list"]]
        self.assertEqual(len(self.boards), 3)

    def test_variables(self):
        for board in self.boards:
            self.assertIs(board["editable"], False)
            variables = {each["name"]: each for each in board["templating"]["list"]}
            source = variables.pop("datasource")
            self.assertEqual(
                (source["type"], source["query"], source["label"]), ("datasource", "prometheus", "Data source")
            )
            for name in ("job", "instance"):
                self.assertEqual(
                    [variables[name][key] for key in ("label", "multi", "allValue")], [name.title(), True, ".+"]
                )
            for each in variables.values():
                self.assertEqual(
                    (each["type"], each["refresh"], each["datasource"]["uid"]), ("query", 2, "${datasource}")
                )
                self.assertRegex(each["query"], r"^label_values\(.+, \w+\)$")

    def test_panels(self):
        for panel in self.panels:
            self.assertTrue(panel["title"] and panel["description"] and panel["targets"], panel["title"])
            self.assertEqual(panel["datasource"]["uid"], "${datasource}")
            self.assertIn(panel["fieldConfig"]["defaults"]["unit"], UNITS)

    def test_selectors(self):
        for query in self.queries:
            for before, metric, matchers, after in re.findall(r"(\w*\(|)(trimtab_\w+)(\{.*?\}|)(\[.*?\]|)", query):
                self.assertTrue(matchers.startswith('{job=~"$job",instance=~"$instance"'), query)
                if metric.endswith("_total") or before in ("rate(", "irate("):
                    self.assertEqual((before, after), ("rate(", "[$__rate_interval]"), query)

    def test_no_metric_is_named_by_a_pattern_which_managed_prometheus_refuses(self):
        self.assertNotIn("__name__", json.dumps(self.boards))

    def test_every_query_parses(self):
        rules = [
            {"record": f"q{index}", "expr": re.sub(r"\$__\w+", "5m", each.replace("$__range_s", "300"))}
            for index, each in enumerate(self.queries)
        ]
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump({"groups": [{"name": "g", "rules": rules}]}, file)
            file.flush()
            checked = run(PROGRAMS.parent / "tools/bin/promtool", "check", "rules", file.name)
        self.assertIn(f"{len(rules)} rules found", checked)


if __name__ == "__main__":
    unittest.main()
