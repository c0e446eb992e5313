"""Run every timing script, and put its tables in docs/performance.md: `make bench`.

The page names each script in a comment above its tables. Give words to run only the scripts whose
names hold one.
"""

import re
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "performance.md"
TABLES = re.compile(r"<!-- (\w+\.py[^>]*) -->\n(.*?)<!-- end -->", re.DOTALL)

for command, _ in TABLES.findall(PAGE.read_text()):
    if not any(word in command for word in sys.argv[1:] or [""]):
        continue
    print(f"Running {command}", flush=True)
    run = subprocess.run([sys.executable, *command.split()], cwd=FOLDER, stdout=subprocess.PIPE)
    if run.returncode:
        print("It failed, so its tables stay as they were.")
        continue
    before, opening, rest = PAGE.read_text().partition(f"<!-- {command} -->\n")
    after = rest[rest.index("<!-- end -->") :]
    PAGE.write_text(f"{before}{opening}\n{run.stdout.decode().strip()}\n\n{after}")
