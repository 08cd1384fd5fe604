"""A short version of `make chaos`."""

import subprocess
import sys
import unittest

from chaos import TRAINER, Chaos, passed
from harness import SandboxTest


class ChaosTest(SandboxTest):
    def test_every_job_finishes_and_the_books_match_the_bill(self):
        report = Chaos(self.sandbox, jobs=8, steps=400, seed=1).run(rounds=1)
        self.assertTrue(passed(report), report)
        self.assertLessEqual(
            {"operator", "apiserver", "prometheus", "preemption", "deletion", "unseen deletion"}, set(report["faults"])
        )
        for count in ("preemptions", "displacedByJobs", "evictedByKueue"):
            self.assertGreater(report[count], 0, count)

    def test_the_trainer_notices_a_second_writer(self):
        def start(attempt, rank):
            variables = {"TRIMTAB_CHECKPOINT_PATH": folder, "TRIMTAB_ATTEMPT": attempt, "TRIMTAB_NODE_RANK": rank}
            process = subprocess.Popen([sys.executable, TRAINER, "100000"], env=variables, stdout=subprocess.PIPE)
            self.addCleanup(process.communicate)
            self.addCleanup(process.kill)
            return process.stdout.readline()

        folder = self.checkpoint("contested")
        self.assertEqual([start("1", "0"), start("1", "1")], [b"training\n"] * 2)
        self.assertFalse((folder / "second-writer").exists())
        self.assertEqual(start("2", "0"), b"")
        self.assertTrue((folder / "second-writer").exists())


if __name__ == "__main__":
    unittest.main()
