"""Run the manual's examples, and write what they print and draw into the pages.

    python docs/remake.py [PAGE...]

Under a block of Python may stand a block marked `output`, and then a picture in `images/`.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from neurorl.plots.style import styled

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?:\n```output\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[\w/]*images/[^)]+)\))?",
    re.DOTALL | re.MULTILINE,
)


def remade(page, draws=True):
    """The page's text with fresh output. Its examples run in order, in the current folder."""
    scope = {"__name__": "__main__"}

    def run(example):
        with contextlib.redirect_stdout(io.StringIO()) as printed, styled():
            exec(compile(example["code"], page.name, "exec"), scope)
            if example["picture"] and draws:
                plt.savefig(page.parent / example["picture"], dpi=130, metadata={"Software": None})
        plt.close("all")
        if example["output"] is None:
            return example[0]
        start, stop = (x - example.start() for x in example.span("output"))
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return example[0][:start] + output + example[0][stop:]

    return EXAMPLE.sub(run, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    plt.switch_backend("agg")
    for page in [Path(x).resolve() for x in sys.argv[1:]] or PAGES:
        if "```output" in page.read_text(encoding="utf-8"):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                page.write_text(remade(page), encoding="utf-8")
            print("Remade", page.relative_to(ROOT))
