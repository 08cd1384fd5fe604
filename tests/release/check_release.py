"""The image, and an install from a git URL. Each compiles afresh, so `make release-test` runs them."""

import json
import os
import shutil
import unittest
from pathlib import Path

from api_proxy import operator_command
from harness import SandboxTest
from installed import check_prefix, completes_a_job
from local_cluster import ROOT, run

MOST_MEGABYTES = 60


class ReleaseTest(SandboxTest):
    def build_image(self):
        """On a base made from Debian's packages, so that no image registry is needed."""
        storage = self.sandbox.folder / "storage.conf"
        storage.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{self.sandbox.folder / "images"}"\n')
        os.environ.update(BUILDAH_ISOLATION="chroot", CONTAINERS_STORAGE_CONF=str(storage))
        run("bash", "-c", 'source "$0" && apt_install buildah mmdebstrap', ROOT / "scripts" / "lib.sh")
        base = self.sandbox.folder / "base.tar"
        run("mmdebstrap", "--variant=apt", "bookworm", base)
        container = run("buildah", "from", "scratch").strip()
        run("buildah", "add", container, base, "/")
        run("buildah", "commit", "--rm", container, "localhost/base")
        run("env", "DOCKER_HOST=none", "make", "-C", ROOT, "image", "IMAGE=localhost/trimtab", "BASE=localhost/base")
        config = json.loads(run("buildah", "inspect", "--type=image", "localhost/trimtab"))["OCIv1"]["config"]
        return Path(
            run("buildah", "mount", run("buildah", "from", "--pull-never", "localhost/trimtab").strip()).strip()
        ), config

    def test_the_images_operator_completes_a_job_as_its_own_user(self):
        root, config = self.build_image()
        megabytes = int(run("du", "--summarize", "--bytes", root).split()[0]) / 1e6
        print(f"The image is {megabytes:.1f} MB unpacked.")
        self.assertLess(megabytes, MOST_MEGABYTES)
        self.assertEqual([path.name for path in (root / "usr/bin").iterdir()], ["trimtab-operator"])
        self.assertIn("BEGIN CERTIFICATE", (root / "etc/ssl/certs/ca-certificates.crt").read_text())
        self.assertEqual(
            run("find", root, "!", "-type", "l", "(", "-perm", "-o+w", "-o", "!", "-user", "root", ")"), ""
        )

        # What a kubelet would give a pod.
        account = root / "var/run/secrets/kubernetes.io/serviceaccount"
        account.mkdir(parents=True)
        shutil.copyfile(self.sandbox.folder / "pki/ca.crt", account / "ca.crt")
        shutil.copyfile(self.sandbox.folder / "pki/operator.token", account / "token")
        (account / "namespace").write_text("trimtab-system")
        variables = [
            "KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"KUBERNETES_SERVICE_PORT={self.sandbox.url('apiserver').split(':')[-1]}",
        ]
        arguments = operator_command(self.sandbox, kubeconfig=None)[1:]
        jail = [shutil.which("chroot"), f"--userspec={config['User']}", root]
        completes_a_job(self, ["env", "-i", *variables, *jail, *config["Entrypoint"], *arguments])

    def test_a_clone_installs_and_works_without_its_checkout(self):
        clone, prefix = self.sandbox.folder / "clone", self.sandbox.folder / "prefix"
        run("git", "clone", "--quiet", ROOT.as_uri(), clone)
        run("make", "-C", clone, "install", f"PREFIX={prefix}")
        shutil.rmtree(clone)
        check_prefix(self, prefix)


if __name__ == "__main__":
    unittest.main()
