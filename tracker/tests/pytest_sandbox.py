"""A small project whose benchmarks are pytest tests, in a real git repository."""

from sandbox import Sandbox

# A build backend that needs nothing installed. Its wheel holds the folder `demo`.
BACKEND = """
    import pathlib, zipfile

    def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
        name = "demo-1-py3-none-any.whl"
        with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
            for file in pathlib.Path("demo").rglob("*.py"):
                wheel.write(file)
            wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: demo\\nVersion: 1\\n")
            wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr("demo-1.dist-info/RECORD", "")
        return name
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "demo"
version = "1"
"""


class PytestSandbox(Sandbox):
    """The library is the package `demo`, in a flat layout."""

    def __init__(self, root, more_pyproject=""):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.write(
            {
                "pyproject.toml": PYPROJECT + more_pyproject,
                "backend.py": BACKEND,
                ".gitignore": ".asv\n__pycache__\n",
                "demo/__init__.py": "",
            }
        )
