"""The alerts, by promtool."""

import unittest
from pathlib import Path

from local_cluster import CHART, PROGRAMS, run

PROMTOOL = PROGRAMS.parent / "tools" / "bin" / "promtool"


class RulesTest(unittest.TestCase):
    def test_each_alert_fires_when_it_should_and_has_a_runbook(self):
        self.assertIn("SUCCESS", run(PROMTOOL, "test", "rules", Path(__file__).with_name("alerts_test.yaml")))
        rules = (CHART / "alerts.yaml").read_text()
        self.assertEqual(rules.count("- alert:"), rules.count("runbook:"))


if __name__ == "__main__":
    unittest.main()
