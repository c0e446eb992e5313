"""Redraw every figure in this folder, or those named, two at a time."""

import io
import runpy
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from joblib import Parallel, delayed

FOLDER = Path(__file__).resolve().parent


def redraw(script):
    began = time.perf_counter()
    sys.path.insert(0, str(script.parent))
    with redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(script), run_name="__main__")
    return f"{script.name} ({time.perf_counter() - began:.0f} s)\n{printed.getvalue()}"


def main(names):
    scripts = {x.stem: x for x in sorted(FOLDER.glob("[!_]*.py")) if x.stem != Path(__file__).stem}
    wanted = [Path(name).stem for name in names] or scripts
    if unknown := [name for name in wanted if name not in scripts]:
        sys.exit(f"No figure is called {', '.join(unknown)}. Choose from: {', '.join(scripts)}.")
    workers = Parallel(n_jobs=2, batch_size=1, return_as="generator_unordered")
    for report in workers(delayed(redraw)(scripts[name]) for name in wanted):
        print(report, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
