"""Checks this code against each release in git: its published boards open whole, and the code in its docs runs."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa

import harness

ROOT = Path(__file__).parents[1]
RELEASES = {"0.1.0": "774a464", "0.2.0": "deb1d33"}
TORCHSCRIPT_EXAMPLES = ("own_model.py", "train_model.py")
"""PyTorch has removed TorchScript, in which 0.2.0's two examples kept their network. Today's stand in for them."""


def check_boards(folder: Path) -> int:
    """How many files opened with every value that they hold. Each board must give a ranking too."""
    files = sorted(folder.rglob("*.arrow"))
    for file in files:
        written = pa.ipc.open_file(file).read_all()
        if not harness.read_results(file).select(written.column_names).equals(written):
            sys.exit(f"{file.name} does not open as it was written.")
    for board in {file.parent for file in files}:
        if not any(harness.show(leaderboard=board)["rank"].to_pylist()):
            sys.exit(f"{board.name} ranks no rule.")
    return len(files)


if __name__ == "__main__":
    if subprocess.run(["git", "log", "-1", *RELEASES.values(), "--"], cwd=ROOT, capture_output=True).returncode:
        print("Skipped: this checkout lacks the history of the releases.")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        for version, commit in RELEASES.items():
            (folder := Path(scratch, version)).mkdir()
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
            subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
            count = check_boards(folder / "leaderboards") or sys.exit(f"{version} has no boards.")
            print(f"{version}: {count} result files open whole", flush=True)
        # The last release's own script runs its pages, beside its own examples and boards.
        for name in TORCHSCRIPT_EXAMPLES:
            shutil.copy(ROOT / "examples" / name, folder / "examples")
        pages = [folder / "README.md", *sorted(folder.glob("docs/*.md")), folder / "leaderboards" / "README.md"]
        subprocess.run([sys.executable, folder / "scripts" / "run_docs.py", *pages], check=True)
