import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

from harness.threads import SINGLE_THREADED

SECTIONS = (
    "kernels",
    "sentences",
    "experiment",
    "everyday",
    "corners",
    "scale",
    "adapting",
    "voting",
    "seq2seq",
    "boards",
    "release",
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints Markdown tables. A disagreement between answers is an error.")
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--data", type=Path, help="a folder that holds grid, mfeat and dsads, to time real data too")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    os.environ.update(SINGLE_THREADED)  # every library gets one thread, ours and the peers' alike

    import numpy  # noqa: F401 (loads BLAS)
    from threadpoolctl import threadpool_info

    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, ", end="")
    print(f"{blas['internal_api']} {blas['version']} with {blas.get('architecture')} kernels")
    for section in arguments.sections:
        with tempfile.TemporaryDirectory() as scratch:
            importlib.import_module(f"benchmarks.{section}").main(
                Path(scratch), arguments.data and arguments.data.resolve()
            )


if __name__ == "__main__":
    main()
