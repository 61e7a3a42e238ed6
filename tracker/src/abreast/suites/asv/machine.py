"""Describes this machine to asv when it knows none, so that no asv command stops to ask."""

import re

from asv.machine import Machine, MachineCollection
from asv.util import UserError


def register() -> None:
    """A machine registered with `asv machine` always wins."""
    if _registered(Machine.get_unique_machine_name()):
        return
    machine = Machine.get_defaults()
    # Results get published, and a host name is both private and different on every hosted runner.
    label = machine["machine"] = _label(machine["cpu"] or machine["arch"], machine["num_cpu"])
    if not _registered(label):
        MachineCollection.save(label, machine)
    # Among several machines asv would look only for the host name.
    Machine.hardcoded_machine_name = label


def _registered(name: str) -> bool:
    try:
        MachineCollection.load(name)
    except UserError:
        return False
    return True


def _label(cpu: str, count: str) -> str:
    words = re.findall(r"[a-z0-9.]+", re.sub(r"\((r|tm)\)|\b(cpu|processor)\b", " ", cpu.lower()))
    return "-".join([*words, f"{count}cpu"])
