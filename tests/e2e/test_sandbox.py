"""The sandbox refuses to start where it could not keep its pods on loopback."""

import shutil
import tempfile
import unittest
from pathlib import Path

from local_cluster import PROGRAMS, CommandError, run


class IncompleteBuildTest(unittest.TestCase):
    def test_no_sandbox_starts_without_the_pods_network_library(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "bin").mkdir()
            program = shutil.copy(PROGRAMS / "trimtab-sandbox", Path(folder, "bin"))
            with self.assertRaisesRegex(CommandError, "libtrimtab-pod-network.so is missing"):
                run(program, "up", "--dir", Path(folder, "sandbox"))


if __name__ == "__main__":
    unittest.main()
