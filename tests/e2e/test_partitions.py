"""A short version of the second part of `make chaos`."""

import unittest

from chaos_clusters import MEMBER, ClusterChaos, passed
from harness import SandboxTest


class PartitionsTest(SandboxTest):
    def test_no_trainer_sees_a_second_writer_when_the_link_is_cut_during_moves(self):
        report = ClusterChaos(self.sandbox, self.join(MEMBER), jobs=4, seed=1).run(rounds=2)
        self.assertTrue(passed(report), report)


if __name__ == "__main__":
    unittest.main()
