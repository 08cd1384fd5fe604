"""The .deb, the tarball and the packaged chart."""

import unittest

from harness import SandboxTest
from installed import check_prefix
from local_cluster import CHART, PROGRAMS, run


class PackageTest(SandboxTest):
    def test_what_is_packaged_works_away_from_the_checkout(self):
        out = self.sandbox.folder / "packages"
        run("cpack", "--config", PROGRAMS.parent / "CPackConfig.cmake", "-B", out)
        self.sandbox.helm("package", CHART, "--destination", out)
        version = run(PROGRAMS / "trimtab", "--version").strip()
        self.assertIn("trainingjobs.trimtab.dev", self.sandbox.helm("show", "crds", out / f"trimtab-{version}.tgz"))
        self.assertIn("bin/kubectl-trimtab", run("tar", "--list", "--file", *out.glob("*.tar.gz")))

        (deb,) = out.glob("*.deb")
        self.assertIn("libcpprest", run("dpkg-deb", "--field", deb, "Depends"))
        run("dpkg-deb", "--extract", deb, out / "root")
        prefix = out / "root" / "usr"
        complete = 'source "$0"; COMP_WORDS=(trimtab report --si); COMP_CWORD=2; _trimtab; echo "${COMPREPLY[@]}"'
        self.assertEqual(run("bash", "-c", complete, prefix / "share/bash-completion/completions/trimtab"), "--since\n")
        check_prefix(self, prefix)


if __name__ == "__main__":
    unittest.main()
