"""A test case that runs the planted plug-in: in a case where it is right, and then in one where it has its fault."""

import os
import shutil

from jobs import JobTest

SMALL, LARGE = 6, 12


class PluginTest(JobTest):
    def setUp(self):
        super().setUp()
        shutil.copy(os.environ["PLANTED_PLUGIN"], self.folder / "planted.so")

    def start(self, *words, ranks=1, code=0, **planted):
        words = [os.environ["MOEBENCH"], *words, "--device", "cpu", "--iters", "2"]
        return (
            self.launch(["-n", str(ranks), *words], code, **planted) if ranks > 1 else self.finish(words, code, planted)
        )

    def gather(self, *words, plugin="planted.so", **options):
        (self.folder / "out.json").unlink(missing_ok=True)
        sizes = f"{SMALL},{LARGE}"
        return self.start(
            "all-gather", "--elements", sizes, "--plugin", plugin, "--json", "out.json", *words, **options
        )

    def row(self, variant="planted", elements=LARGE):
        (row,) = (
            r for r in self.results()["results"] if (r["variant"], r["params"]["elements"]) == (variant, elements)
        )
        return row
