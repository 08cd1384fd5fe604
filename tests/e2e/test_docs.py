"""The manual: its links lead somewhere, its YAML is accepted, and its tutorial does what it says."""

import fnmatch
import json
import os
import re
import subprocess
import tempfile
import textwrap
import unittest
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from harness import PUBLISHED, SandboxTest, manifest, template
from local_cluster import CHART, PROGRAMS, ROOT, CommandError, Sandbox, run

FENCE = re.compile(r"^ *(?P<fence>`{3,}|~{3,}) *(?P<language>\w*).*\n(?P<text>(?:.*\n)*?) *(?P=fence) *$", re.M)
CODE_SPAN = re.compile(r"(`+)(?:[^\n]|\n(?!\n))+?\1")
# An inline link or image, a reference's definition, or an HTML attribute.
LINK = re.compile(r"""\]\(\s*<?([^\s)>]+)|^ *\[[^]^]+\]: +<?([^\s>]+)|\b(?:href|src)=["']([^"']+)""", re.M)
# A page of the manual, but not the end of a longer path or of a URL.
NAMED_PAGE = re.compile(r"(?<![\w.-])(?<![\w.-]/)docs/[\w/.-]+\.md\b(?:#[\w-]+)?")

# The least that the API server accepts, by the comment that opens a fragment.
MINIMAL = {
    "# In a TrainingJob": manifest("TrainingJob", "sample", {"template": template("true"), "gpu": {}}),
    "# In an AcceleratorPool": manifest("AcceleratorPool", "sample", {"machineType": "g2-standard-8"}),
    "# In a TrainingBudget": manifest("TrainingBudget", "sample", {"limitUSD": 1}),
}

# What differs from one run of the tutorial to the next. Pools, chips, hourly prices and tensor activity do not.
VARYING = re.compile(
    r"""\d{4}-\d\d-\d\d(T[\d:]+Z)?      # a date or a time
      | -?\$\d[\d,.]*\d(?![\d,.]*/h)    # dollars, but not a price
      | \b(\d+(ms|s|m|h|d))+\b          # a duration
      | \btiny-[0-9a-f]{8}[\w-]*        # a pod
      | (?<=spot-)[0-9a-f]{8}\b         # a node
      | (?<=step\ )\d+ | (?<=tep":\ )\d+ | (?<=loss":\ )[\d.e-]+
      | [\d.]+(?=\ steps\ per\ second) | (?<=/h\)\ )[\d.]+(?=\ )  # a measured speed
      | (?<=\d\ )\d+\.\d\d(?=\ \$)       # chip-hours""",
    re.X,
)


@dataclass
class Block:
    line: int
    language: str
    text: str


def line_of(found):
    return found.string.count("\n", 0, found.start()) + 1


def blocks(page):
    return [Block(line_of(each), each["language"], textwrap.dedent(each["text"])) for each in FENCE.finditer(page)]


def blanked(pattern, text):
    """Removes what matches, and keeps the line numbers."""
    return pattern.sub(lambda found: "\n" * found[0].count("\n"), text)


def project_files(root):
    """What git tracks or would track. Outside a repository, whatever .gitignore does not name."""
    if (root / ".git").exists():
        names = run("git", "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        return sorted(root / name for name in names if (root / name).is_file())
    ignored = [pattern.strip("/") for pattern in (root / ".gitignore").read_text().split()]
    files = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not any(fnmatch.fnmatch(name, each) for each in ignored)]
        files += [Path(folder, name) for name in names]
    return sorted(files)


def anchors(page):
    """As GitHub makes them from the headings."""
    text = blanked(FENCE, page.read_text())
    found, repeats = set(re.findall(r'<a (?:id|name)="([^"]+)"', text)), Counter()
    for heading in re.findall(r"^#{1,6} +(.+?) *$", text, re.M):
        anchor = re.sub(r"\]\([^)]*\)|[^\w -]", "", heading.lower()).replace(" ", "-")
        found.add(f"{anchor}-{repeats[anchor]}" if repeats[anchor] else anchor)
        repeats[anchor] += 1
    return found


def broken_references(root, pattern, in_pages):
    """Follows what `pattern` finds in the pages, from each page, or else in the other files, from the root."""
    files = project_files(root)
    known = {*files, *(folder for file in files for folder in file.parents if folder.is_relative_to(root))}
    problems = []
    for file in files:
        if (file.suffix == ".md") != in_pages:
            continue
        text = file.read_text(errors="replace")
        for found in pattern.finditer(blanked(CODE_SPAN, blanked(FENCE, text)) if in_pages else text):
            reference = found[found.lastindex or 0]
            if re.match(r"[a-z]+:", reference):
                continue
            name, _, anchor = unquote(reference).partition("#")
            target = ((file.parent if in_pages else root) / name).resolve() if name else file
            where = f"{file.relative_to(root)}:{line_of(found)}: {reference}"
            if target not in known:
                problems.append(f"{where}: no such file")
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                problems.append(f"{where}: no such heading")
    return problems


def broken_links(root):
    return broken_references(root, LINK, in_pages=True)


def missing_pages(root):
    return broken_references(root, NAMED_PAGE, in_pages=False)


def lines_not_printed(shown, printed):
    """The page may leave lines out, and marks the place with "...". Events of the same second come in any order."""

    def lines(text):
        return [VARYING.sub("_", " ".join(line.split())) for line in text.splitlines() if line.strip(". ")]

    return list((Counter(lines(shown)) - Counter(lines(printed))).elements())


class LinkTest(unittest.TestCase):
    maxDiff = None

    def sample(self, files):
        """A project with no .git."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        root = Path(folder.name).resolve()
        for name, text in {".gitignore": "/build/\n", **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    def test_every_link_leads_somewhere(self):
        self.assertEqual("\n".join(broken_links(ROOT)), "")

    def test_every_page_that_the_source_names_exists(self):
        self.assertEqual("\n".join(missing_pages(ROOT)), "")

    def test_bad_links_are_found(self):
        good = "[a](b/c.md#a-jobs-spec) [a](b/c.md#again-1) [a](b) [a](#top) [a](https://example.com) `[a](code.md)`"
        bad = ["[a](gone.md)", "![a](gone.svg)", "[a](b/c.md#comment)", "[a](#gone)", "[a]: gone.md"]
        bad += ['<img src="gone.png">', "[a](build/made.md)", "[a](..)"]
        root = self.sample(
            {
                "a.md": "\n".join([*bad, "# Top", good, "```text", "[a](fenced.md)", "```"]),
                "b/c.md": "# A job's `spec`\n## Again\n## Again\n```sh\n# comment\n```\n",
                "build/made.md": "[a](ignored.md)",
            }
        )
        self.assertEqual([each.split(": ")[0] for each in broken_links(root)], [f"a.md:{n}" for n in range(1, 9)])

    def test_a_missing_page_is_found(self):
        here, gone = (f"docs/{name}.md" for name in ("here", "gone"))
        source = f'// See {gone}.\nROOT "/{gone}"\n// {here}#gone\n// {here}#here, https://example.com/{gone}\n'
        root = self.sample({here: "# Here\n", "a.cpp": source})
        self.assertEqual([each.split(": ")[0] for each in missing_pages(root)], ["a.cpp:1", "a.cpp:2", "a.cpp:3"])


class YamlTest(SandboxTest):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # The pages' pools may have the names of the sandbox's own, and no operator should act on a sample.
        cls.sandbox.kubectl("delete", "acceleratorpools", "--all")
        cls.sandbox.command("stop", "operator")
        if (published := PUBLISHED / "cloud.google.com_computeclasses.yaml").exists():
            cls.sandbox.kubectl("apply", "--server-side", "--force-conflicts", "--filename", published)
        cls.namespaces = {each["metadata"]["name"] for each in cls.sandbox.items("namespaces")}

    def problem(self, text):
        """Says why a block is not acceptable, or returns None."""
        first = text.partition("\n")[0].strip()
        file = self.sandbox.folder / "run" / "block.yaml"
        file.write_text(text)
        try:
            if re.search(r"(^|[\s\[{,])(\.\.\.|…)($|[\s\]},])", text, re.M):
                return 'it has a "..."'
            if first == "# values.yaml":
                self.sandbox.helm("template", "trimtab", CHART, "--values", file)
            elif first in MINIMAL:
                base = json.dumps(MINIMAL[first])
                self.admit(self.merged(base, f"--patch-file={file}"))
            elif re.search("^apiVersion:", text, re.M) and re.search("^kind:", text, re.M):
                self.admit(self.merged(text, "--patch={}"))
            else:
                return f"it is no whole manifest, and its first line is none of {[*MINIMAL, '# values.yaml']}"
        except CommandError as error:
            return str(error).partition("\n")[2]
        return None

    def merged(self, text, patch):
        """Has kubectl read the YAML, which the standard library cannot."""
        flags = ("--local", "--filename=-", "--type=merge", '--output=jsonpath={@}{"\\n"}')
        return [json.loads(line) for line in self.sandbox.kubectl("patch", *flags, patch, stdin=text).splitlines()]

    def admit(self, resources):
        strictly = ("--dry-run=server", "--validate=strict", "--filename=-")
        for resource in resources:
            if (namespace := resource.get("metadata", {}).get("namespace", "default")) not in self.namespaces:
                self.sandbox.kubectl("create", "namespace", namespace)
                self.namespaces.add(namespace)
            text = json.dumps(resource)
            self.sandbox.kubectl("create", *strictly, stdin=text)
            if "status" in resource:
                # A creation drops the status without checking its values.
                self.sandbox.kubectl("create", "--filename=-", stdin=text)
                try:
                    self.sandbox.kubectl("replace", "--subresource=status", *strictly, stdin=text)
                finally:
                    self.sandbox.kubectl("delete", "--filename=-", stdin=text)

    def test_every_yaml_block_is_accepted(self):
        found = [
            (f"{page.relative_to(ROOT)}:{block.line}", block.text)
            for page in project_files(ROOT)
            if page.suffix == ".md"
            for block in blocks(page.read_text())
            if block.language in ("yaml", "yml")
        ]
        self.assertGreater(len(found), 10)
        problems = [f"{where}: {problem}" for where, text in found if (problem := self.problem(text))]
        self.assertEqual("\n".join(problems), "")

    def test_bad_blocks_are_refused(self):
        hello = (ROOT / "examples" / "hello.yaml").read_text()
        for text, expected in {
            "spec: {retries: 1}": "no whole manifest",
            hello.replace("chips", "chip"): 'unknown field "spec.gpu.chip"',
            f"{hello}---\n{hello.replace('TrainingJob', 'TrainingRun')}": "TrainingRun",
            "# In a TrainingJob\nspec: {retries: -1}": "spec.retries",
            "# In a TrainingJob\nretries: 1": 'unknown field "retries"',
            "# In a TrainingJob\nspec: {retries: [}": "yaml",
            "# In a TrainingJob\nspec: {checkpoint: {path: ...}}": '"..."',
            "# In a TrainingJob\nstatus: {phase: Sleeping}": "Sleeping",
            "# In an AcceleratorPool\nspec: {minNodes: 3, maxNodes: 2}": "minNodes",
            "# In a TrainingBudget\nspec: {period: Year}": "spec.period",
            "# values.yaml\nreplicas: 2": "replicas",
        }.items():
            with self.subTest(text):
                self.assertIn(expected, self.problem(text) or "accepted")
        for first in MINIMAL:
            self.assertIsNone(self.problem(f"{first}\nmetadata: {{namespace: research}}\nstatus: {{conditions: []}}"))


class TutorialTest(unittest.TestCase):
    maxDiff = None

    def follow(self, page):
        """Runs the sh blocks in one shell, and returns what each printed, by its line. The shell starts in a folder
        that stands for a built clone: it has the examples and the programs, and its "make build" does nothing."""
        folder = tempfile.TemporaryDirectory(prefix="trimtab-")
        self.addCleanup(folder.cleanup)
        self.clone = clone = Path(folder.name).resolve()
        self.addCleanup(Sandbox(clone / ".sandbox").command, "down")
        (clone / "examples").symlink_to(ROOT / "examples")
        (clone / "build").mkdir()
        (clone / "build" / "bin").symlink_to(PROGRAMS.resolve())
        (clone / "Makefile").write_text("build:\n\t@true\n")

        commands = [each for each in blocks(page) if each.language == "sh"]
        script = "".join(f"exec >{each.line}.txt 2>&1\n{each.text}" for each in commands)
        environment = {**os.environ, "HOME": str(clone), "KUBECONFIG": str(clone / "absent")}
        shell = ("bash", "-euo", "pipefail", "-c", script)
        code = subprocess.run(shell, cwd=clone, env=environment, stdin=subprocess.DEVNULL, timeout=600).returncode
        printed = {each.line: file.read_text() for each in commands if (file := clone / f"{each.line}.txt").exists()}
        self.assertEqual(code, 0, f"the block at line {max(printed)} failed:\n{printed[max(printed)]}")
        return printed

    def check(self, page):
        """Follows the page, and holds each text block to the output of the sh block before it."""
        printed = self.follow(page)
        problems = []
        for shown in (each for each in blocks(page) if each.language == "text"):
            output = printed[max(line for line in printed if line < shown.line)]
            if missing := lines_not_printed(shown.text, output):
                problems += [f"the block at line {shown.line} shows", *missing, "but the commands printed", output]
        self.assertEqual("\n".join(problems), "")
        return "".join(printed.values())

    def test_the_tutorial_does_what_it_says(self):
        page = (ROOT / "docs" / "tutorial.md").read_text()
        self.assertIn((ROOT / "examples" / "tutorial" / "job.yaml").read_text(), page)
        self.assertFalse([each for each in blocks(page) if each.language == "sh" and "sleep" in each.text])
        output = self.check(page)

        # A kept log may lack its last line, so the saved steps come from the sandbox's own copies.
        logs = [next(self.clone.glob(f".sandbox/pods/*_tiny-*-{attempt}-0-*/trainer.stdout")) for attempt in (1, 2)]
        saved = [re.search(r'"step": (\d+),', log.read_text())[1] for log in logs]
        self.assertEqual(re.findall(r"rank 0 of 2 starts at step (\d+)", output), saved)
        self.assertGreater(int(saved[0]), 0)
        self.assertAlmostEqual(float(re.search(r"to save \$([\d.]+)", output)[1]), 154, delta=40)
        with self.assertRaises(CommandError):
            Sandbox(self.clone / ".sandbox").api("GET", "/version")

    def test_a_wrong_tutorial_is_refused(self):
        page = "```sh\necho 'on 8 chips ($2.00/h) for $1.25 in 3s'\n```\n```text\n{}\n...\n```\n"
        self.check(page.format("on 8 chips ($2.00/h)   for $1.50 in 1m4s"))
        for wrong in ("on 4 chips ($2.00/h) for $1.25 in 3s", "on 8 chips ($3.00/h) for $1.25 in 3s"):
            with self.assertRaisesRegex(AssertionError, "the block at line 4 shows"):
                self.check(page.format(wrong))
        with self.assertRaisesRegex(AssertionError, "the block at line 1 failed"):
            self.check("```sh\nfalse\ntrue\n```\n```sh\ntrue\n```\n")


if __name__ == "__main__":
    unittest.main()
