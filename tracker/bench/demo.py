"""Makes a short history with a float16-only slowdown and its fix, measures it, and builds the site."""

import shutil
import subprocess
import sys
from pathlib import Path

from abreast.project.git import Repository

PLAN = Path("src/opkernels/conv/plan.py")
SLOWDOWN = """

_unguarded = Conv2d.__call__


def _guarded(self, x):
    if x.dtype is not torch.float16:
        return _unguarded(self, x)
    y = _unguarded(self, x.double().nan_to_num().half())
    return y.double().clamp(-65504, 65504).half()


Conv2d.__call__ = _guarded
"""
CASES = ["-b", r"conv\.Grid\.time_conv", "-b", r"Square\.time_matmul"]


def main() -> None:
    source = Repository.around(Path.cwd())
    folder = source.root / ".asv/demo"
    shutil.rmtree(folder, ignore_errors=True)
    source.run("clone", "--quiet", ".", str(folder))
    clone = Repository(folder)
    clone.run("checkout", "--quiet", "-B", "main")
    clone.run("tag", "--force", "v0.1")
    plan = (folder / PLAN).read_text(encoding="utf-8")
    steps = [
        ("Add release notes", Path("NOTES.md"), "Notes.\n"),
        ("Guard float16 convolutions against overflow", PLAN, plan + SLOWDOWN),
        ("Extend the release notes", Path("NOTES.md"), "More notes.\n"),
        ("Drop the float16 guard's round trips through float64", PLAN, plan),
    ]
    for subject, file, text in steps:
        (folder / file).write_text(text, encoding="utf-8")
        clone.run("add", str(file))
        clone.run(
            "-c", "user.name=demo", "-c", "user.email=none", "commit", "--quiet", f"--message={subject}"
        )
    record = ["record", "--last", str(len(steps) + 1), "--python", "same", "--explain", *CASES]
    for command in (record, ["history"], ["publish"]):
        if status := subprocess.run([sys.executable, "-m", "abreast", *command], cwd=folder).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main()
