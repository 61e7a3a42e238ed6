"""How often `abreast bisect`, and `asv find`, name a step planted among 64 commits of a pure-Python project."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMITS = 64
LOOPS = 10_000
LIBRARY = "# {index}\ndef work():\n    for _ in range({loops}):\n        pass\n"
CONFIG = {
    "version": 1,
    "project": "demo",
    "repo": ".",
    "branches": ["main"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [
        "python -c \"import shutil, site; shutil.copy(r'{build_dir}/demo.py', site.getsitepackages()[0])\""
    ],
    "uninstall_command": [],
}


def run(root: Path, *command: str) -> str:
    """asv keeps its machine file in HOME."""
    environ = os.environ | {"HOME": str(root.parent)} if "asv" in command else None
    done = subprocess.run(command, cwd=root, env=environ, capture_output=True, text=True, check=False)
    if done.returncode and "abreast" not in command:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def plant(root: Path, culprit: int, size: float) -> list[str]:
    """A new history, with its first commit at index 0."""
    run(root, "git", "update-ref", "-d", "refs/heads/main")
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for index in range(COMMITS + 1):
        loops = round(LOOPS * (1 + size * (index >= culprit)))
        (root / "demo.py").write_text(LIBRARY.format(index=index, loops=loops))
        run(root, "git", "add", "demo.py")
        run(root, "git", *identity, "commit", "-m", f"Commit {index}")
    return run(root, "git", "rev-list", "--reverse", "main").split()


def abreast(root: Path, commits: list[str]) -> tuple[str | None, int]:
    options = ["-b", "time_work", "--python", "same", "--json", "found.json"]
    run(root, sys.executable, "-m", "abreast", "bisect", commits[0], commits[-1], *options)
    found = json.loads((root / "found.json").read_text())
    return found["commit"] if found["result"] == "found" else None, len(found["comparisons"])


def asv(root: Path, commits: list[str]) -> tuple[str | None, int]:
    """It is given the whole history, as `GOOD..BAD` would leave GOOD out."""
    run(root, sys.executable, "-m", "asv", "machine", "--yes")
    output = run(root, sys.executable, "-m", "asv", "find", "--skip-save", "main", "b.time_work")
    named = re.search(r"Greatest regression found: (\w+)", output)
    return next((c for c in commits if named and c.startswith(named[1])), None), output.count(
        "For demo commit"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=0.08)
    parser.add_argument(
        "--asv", action="store_true", help="run `asv find` too; its comparisons are single runs"
    )
    args = parser.parse_args()
    rng, tools = random.Random(args.seed), [abreast, asv] if args.asv else [abreast]
    results: dict[str, list[tuple[bool, int, float]]] = {tool.__name__: [] for tool in tools}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        (root / "benchmarks").mkdir(parents=True)
        (root / "benchmarks/__init__.py").touch()
        (root / "benchmarks/b.py").write_text("import demo\ndef time_work():\n    demo.work()\n")
        (root / "asv.conf.json").write_text(json.dumps(CONFIG))
        (root / ".gitignore").write_text("env\nresults\nfound.json\n")
        run(root, "git", "init", "--initial-branch=main")
        for _ in range(args.tries):
            culprit = rng.randint(1, COMMITS)
            commits = plant(root, culprit, args.size)
            for tool in tools:
                start = time.monotonic()
                named, count = tool(root, commits)
                took = time.monotonic() - start
                results[tool.__name__].append((named == commits[culprit], count, took))
                answer = commits.index(named) if named else None
                print(
                    f"{tool.__name__}: planted {culprit}, named {answer}, {count} comparisons, {took:.1f} s",
                    flush=True,
                )
    for name, rows in results.items():
        right, made, seconds = (sum(column) for column in zip(*rows, strict=True))
        n = len(rows)
        print(f"{name}: right in {right} of {n}; {made / n:.1f} comparisons and {seconds / n:.1f} s a try")


if __name__ == "__main__":
    main()
