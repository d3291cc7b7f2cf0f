"""Rewrites the tables of figures in README.md and docs/*.md from the files in results/.

A table stands between `<!-- figures: NAME [KEY=VALUE,...]... -->` and `<!-- end of figures -->`; a missing end line is
added. It shows results/h100-NAME*.json with each case's fastest plug-in, and beside a case PyTorch's time from
results/h100-peers-*.json.
KEY is op, ranks, benchmark or a param. A case without that param is kept; KEY=* drops it, and KEY=- keeps it alone.

    <!-- figures: gather-scatter op=gather,scatter_add tokens=128,16384 -->
"""

import argparse
import functools
import glob
import re
import sys
from collections.abc import Callable
from pathlib import Path

from figures.table import Provenance, render
from result_file import BAD_INPUT, InputError, ResultFile, parse_filter, read_result_file

END = "<!-- end of figures -->"
# A fenced block is matched first, so that an example of a marker stays as it is.
_BLOCK = re.compile(
    rf"^```.*?^```|^(?P<start><!-- figures: (?P<terms>[^\n]*?) -->)$(?P<old>(?:(?!^<!-- figures: ).)*?^{END}$)?",
    re.MULTILINE | re.DOTALL,
)


def rewrite(page: str, results: Callable[[str], list[ResultFile]]) -> str:
    provenance = Provenance()

    def replace(block: re.Match[str]) -> str:
        if not block["start"]:
            return block[0]
        name, *terms = block["terms"].split() or [""]
        files = results(name)
        if not files and not block["old"]:
            print(f"figures: there are no results yet for {block['start']}", file=sys.stderr)
            return block[0]
        try:
            if not files:
                raise InputError(f"the table has no source: there is no results/h100-{name}*.json")
            lines = render(files, results("peers-"), parse_filter(terms), provenance)
        except InputError as error:
            raise InputError(f"{block['start']}: {error}") from error
        return "\n".join([block["start"], "", *lines, END])

    return _BLOCK.sub(replace, page)


def _numbers_in_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(8), path.stem)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="change nothing, and exit 1 if a table is out of date")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[3], help="the project's folder")
    options = parser.parse_args()

    @functools.cache
    def results(name: str) -> list[ResultFile]:
        paths = options.root.glob(f"results/h100-{glob.escape(name)}*.json")
        return [read_result_file(path) for path in sorted(paths, key=_numbers_in_order)]

    status = 0
    for path in [*options.root.glob("README.md"), *sorted(options.root.glob("docs/*.md"))]:
        old = path.read_text(encoding="utf-8")
        try:
            new = rewrite(old, results)
        except InputError as error:
            print(f"figures: {path}: {error}", file=sys.stderr)
            status = BAD_INPUT
            continue
        if new != old and options.check:
            print(f"figures: {path} is out of date; run scripts/figures", file=sys.stderr)
            status = max(status, 1)
        elif new != old:
            path.write_text(new, encoding="utf-8")
            print(f"figures: rewrote {path}")
    return status
