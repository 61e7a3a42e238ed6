"""Shrinks a returned value to something small that can be compared with another process's."""

from __future__ import annotations

import hashlib
import math
import random
import reprlib
import sys
from typing import Any

# Relative to the size of the values. Loose enough for another order of summation or another algorithm.
TOLERANCES = {"float64": 1e-7, "float32": 1e-3, "float16": 2e-2, "bfloat16": 5e-2}
_PYTHON_FLOAT = 1e-5  # A Python float is often a converted float32, so it gets a loose tolerance.

_BINS = 256
_MOST_ITEMS = 1_000_000
_MOST_SUMS = 4096
_DEEPEST = 50


def fingerprint(value: object, folder: str = "") -> dict[str, Any]:
    """The fields of an `Answer`. `folder` is the build's own path, which differs between the sides."""
    walk = _Walk(folder)
    walk.visit(value, 0)
    walk.fold_floats()
    return {
        "structure": walk.hash.hexdigest(),
        "integers": (walk.integer_count, walk.integers.hexdigest()),
        "sums": walk.sums,
        "slack": walk.slack,
        "containers": None if value is None else (walk.arrays, walk.opaque),
        "preview": walk.preview or _preview(value),
    }


def _preview(value: object) -> str:
    try:
        return " ".join(reprlib.repr(value).split())
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return f"a very large {type(value).__name__}"


class _Walk:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.hash = hashlib.sha256()
        self.floats: list[float] = []
        self.sums: list[float] = []
        self.slack: list[float] = []
        self.integers = hashlib.sha256()
        self.tolerance = _PYTHON_FLOAT
        self.arrays = self.opaque = self.items = self.integer_count = 0
        self.preview = ""
        self.numpy: Any = sys.modules.get("numpy")
        self.torch: Any = sys.modules.get("torch")

    def note(self, *parts: object) -> None:
        self.hash.update(ascii(parts).encode())

    def visit(self, value: Any, depth: int) -> None:
        self.items += 1
        if self.items > _MOST_ITEMS or depth > _DEEPEST:
            return
        scalar = (self.numpy and isinstance(value, (self.numpy.generic, self.numpy.ndarray))) or (
            self.torch and isinstance(value, self.torch.Tensor)
        )
        if scalar and value.ndim == 0:
            self.tolerance = max(self.tolerance, TOLERANCES.get(str(value.dtype).removeprefix("torch."), 0))
            value = value.item()
        if value is None:
            self.note(None)
        elif isinstance(value, int):
            self.note("number")
            self.integer_count += 1
            self.integers.update(hex(value).encode())
            self.floats.append(float(value) if value.bit_length() < 500 else 0.0)
        elif isinstance(value, str):
            self.note(value.replace(self.folder, "") if self.folder else value)
        elif isinstance(value, (bytes, bytearray)):
            self.hash.update(value)
        elif isinstance(value, float):
            self.note("number" if math.isfinite(value) else str(value))
            self.floats.append(float(value) if math.isfinite(value) else 0.0)
        elif isinstance(value, complex):
            self.visit((value.real, value.imag), depth + 1)
        elif isinstance(value, (list, tuple)):
            self.note("sequence", len(value))
            for item in value:
                self.visit(item, depth + 1)
        elif isinstance(value, dict):
            self.visit(sorted(value.items(), key=lambda item: repr(item[0])), depth + 1)
        elif isinstance(value, (set, frozenset)):
            self.visit(sorted(value, key=repr), depth + 1)
        elif self.numpy and isinstance(value, self.numpy.ndarray):
            self.array(self.numpy.asarray(value), str(value.real.dtype), depth)
        elif self.torch and isinstance(value, self.torch.Tensor) and value.layout is self.torch.strided:
            dtype = str(value.real.dtype).removeprefix("torch.")
            value = value.detach().cpu()
            if self.numpy:
                self.array((value.float() if dtype == "bfloat16" else value).numpy(force=True), dtype, depth)
            else:
                self.visit(value.tolist(), depth + 1)
        elif type(value).__module__.startswith("pandas") and hasattr(value, "to_numpy"):
            self.visit(value.to_numpy(), depth + 1)
        else:
            self.note("opaque")
            self.opaque += 1

    def array(self, array: Any, dtype: str, depth: int) -> None:
        np = self.numpy
        if depth == 0:
            self.preview = f"{dtype}{list(array.shape)} starting {array.flat[:4].tolist()}"[:200]
        self.note("array", array.shape)
        self.arrays += 1
        if array.dtype.kind in "biu":
            self.integer_count += array.size
            self.integers.update(array.astype(np.int64).tobytes())
        if array.dtype.kind not in "biufc":
            self.visit(array.flat[:_MOST_ITEMS].tolist(), depth + 1)
        elif array.size and len(self.sums) < _MOST_SUMS:
            flat = (
                array.astype(complex if array.dtype.kind == "c" else float, order="C").reshape(-1).view(float)
            )
            odd = np.flatnonzero(~np.isfinite(flat))
            self.hash.update(odd.tobytes() + np.sign(np.nan_to_num(flat[odd])).tobytes())
            flat[odd] = 0
            bins = min(_BINS, flat.size)
            rows = np.concatenate([flat, np.zeros(-flat.size % bins)]).reshape(-1, bins)
            # Random signs, so that errors do not cancel and a change of order shows.
            signs = np.array(random.Random(0).choices((-1.0, 1.0), k=len(rows)))
            with np.errstate(all="ignore"):
                norms = np.sqrt(np.einsum("ij,ij->j", rows, rows))
                self.sums += np.einsum("i,ij->j", signs, rows).tolist()
                self.slack += (TOLERANCES.get(dtype, 1e-7) * (norms + norms.mean())).tolist()

    def fold_floats(self) -> None:
        bins = min(_BINS, len(self.floats))
        signs = random.Random(0).choices((-1.0, 1.0), k=len(self.floats) // _BINS + 1)
        columns = [self.floats[start::bins] for start in range(bins)]
        self.sums += [sum(sign * x for sign, x in zip(signs, column)) for column in columns]
        # The slack has a lower limit, because a result such as a residual is nothing but rounding error.
        self.slack += [self.tolerance * math.hypot(*column) + 1e-12 for column in columns]
