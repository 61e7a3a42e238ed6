"""abreast's command line and JSON fields as lines of text, so that a release's can be kept and compared.

At a release, keep what this prints as `stored/release-VERSION/surface.txt`.
"""

import json

import typer

from abreast.cli.application import application
from abreast.commands.bisect.model import Bisection
from abreast.commands.check.model import CheckResult
from abreast.commands.explain.model import Explanation
from abreast.commands.run import RunResult
from abreast.history.model import Kind, MarkerKind, Status
from abreast.model import Report, Run
from abreast.project.settings import Settings

OUTPUTS = {
    "compare": Report,
    "run": RunResult,
    "bisect": Bisection,
    "explain": Explanation,
    "check": CheckResult,
}


def command_line():
    for name, command in typer.main.get_command(application()).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for place, each in enumerate(arguments, 1):
            yield f"abreast {name} ARGUMENT{place}{'...' * (each.nargs == -1)}{' required' * each.required}"
        for each in command.params:
            for flag in each.opts if each not in arguments else []:
                value = "" if each.is_flag else " VALUE" + "..." * each.multiple
                yield f"abreast {name} {flag}{value}{' required' * each.required}"


def _fields(path, schema, definitions):
    """One line for each field, with all its types, and one for each value of an enum."""
    choices = [
        definitions[each["$ref"].split("/")[-1]] if "$ref" in each else each
        for each in schema.get("anyOf", [schema])
    ]
    yield f"{path}: {' or '.join(sorted(each['type'] for each in choices))}"
    for each in choices:
        for value in each.get("enum", [each["const"]] if "const" in each else []):
            yield f"{path} = {json.dumps(value)}"
        inner = {f".{name}": field for name, field in each.get("properties", {}).items()}
        inner |= {
            mark: each[key] for mark, key in [("[]", "items"), (".*", "additionalProperties")] if key in each
        }
        for suffix, field in inner.items():
            yield from _fields(path + suffix, field, definitions)


def surface():
    yield from command_line()
    for name, model in {**OUTPUTS, "record": Run}.items():
        schema = model.model_json_schema(mode="serialization")
        yield from _fields(name, schema, schema["$defs"])
    for path, values in [
        ("events[].kind", Kind),
        ("events[].status", Status),
        ("lines[].markers[].kind", MarkerKind),
    ]:
        yield from (f"history.{path} = {json.dumps(value)}" for value in values)
    yield from (f"setting {name}" for name in Settings.model_fields)


if __name__ == "__main__":
    print(*surface(), sep="\n")
