"""Runs the code in Markdown pages and notebooks, in order, each in an empty folder.

`sh` and `python` blocks are run. A block with `title="FILE"` is saved as that file instead. One marked
`elsewhere` is run by `.ci/run` or by a test, or its page says that it is not. In the folder, `grid` is real
recordings; blocks that name it are skipped without STREAMFUSE_DATA.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def run_page(page: Path, folder: Path) -> None:
    if page.suffix == ".ipynb":
        subprocess.run(["jupyter", "execute", shutil.copy(page, folder)], check=True)
    for language, marks, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title := re.search(r'title="(.+?)"', marks):
            (folder / title[1]).write_text(code, encoding="utf-8")
        elif language in INTERPRETERS and "elsewhere" not in marks:
            if re.search(r"\sgrid\b(?!-)", code) and not (folder / "grid").exists():
                print(f"{page.name}: skipped a block that needs STREAMFUSE_DATA")
                continue
            finished = subprocess.run([*INTERPRETERS[language], code], cwd=folder, capture_output=True, text=True)
            if finished.returncode:
                sys.exit(f"{page} failed at:\n{code}\n{finished.stdout}{finished.stderr}")
            print(f"{page.name}: ran {code.splitlines()[0]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--here", action="store_true", help="run in the working folder")
    arguments = parser.parse_args()
    for page in arguments.pages:
        with tempfile.TemporaryDirectory() as scratch:
            for name in ("examples", "leaderboards/published"):
                shutil.copytree(ROOT / name, Path(scratch, name))
            if data := os.environ.get("STREAMFUSE_DATA"):
                Path(scratch, "grid").symlink_to(Path(data, "grid-s1").resolve())
            run_page(page, Path() if arguments.here else Path(scratch))


if __name__ == "__main__":
    main()
