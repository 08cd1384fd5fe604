import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check_includes.py"


def complaint(folder, include):
    with tempfile.TemporaryDirectory() as root:
        Path(root, folder).mkdir(parents=True)
        Path(root, folder, "file.cpp").write_text(f"#include {include}\n")
        done = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)
    return done.stderr if done.returncode else None


class IncludeTest(unittest.TestCase):
    def test_what_a_layer_may_use_is_transitive(self):
        self.assertIsNone(complaint("core/lifecycle", '"base/money.h"'))
        self.assertIsNone(complaint("clients/http", "<cpprest/http_client.h>"))

    def test_each_kind_of_breach_is_named(self):
        self.assertIn("sandbox/ may use only", complaint("sandbox", '"core/planner/catalog.h"'))
        self.assertIn("api/ may use only", complaint("api", "<clients/kube/client.h>"))
        self.assertIn("only clients/http/ may see cpprest", complaint("clients/kube", "<cpprest/http_client.h>"))
        self.assertIn("planner/ is pure", complaint("core/planner", '"base/clock.h"'))
        self.assertIn("core/scheduler/ may use only", complaint("core/scheduler", '"core/lifecycle/job_step.h"'))
        self.assertIn("not in MAY_USE", complaint("core/new", '"base/money.h"'))


if __name__ == "__main__":
    unittest.main()
