"""Stored text with any damage gives a named error, or is skipped."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast import store
from abreast.errors import AbreastError
from abreast.measure.journal import Journal
from abreast.model import Comparison, Machine, Outcome, Recorded, Report, Revision, Run
from abreast.stats.readings import Reading

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
WHEN, COMMIT = datetime(2026, 1, 1, tzinfo=UTC), Revision(commit="abc1234")
OUTCOME = Outcome(verdict="slower", ratio=2, base=1, head=2)
STORED = [
    Report(started=WHEN, head=COMMIT, cases=[Comparison(benchmark="a", **dict(OUTCOME))]),
    Run(started=WHEN, revision=COMMIT, machine=Machine(), cases=[Recorded(benchmark="a", previous=OUTCOME)]),
]
AWKWARD = [
    *(b"NaN", b"-Infinity", b"1e999", b"-1", b"2", b"null", b"true", b"{}", b"[]", b'"x"', b'"\\ud800"'),
    *(b"9" * 400, b"9" * 5000, b"[" * 5000, b"\0\0\0", b"\xff", b"\n"),
]


@st.composite
def damaged(draw, text):
    start = draw(st.integers(0, len(text)))
    end = start + draw(st.integers(0, 3) | st.integers(0, len(text)))
    return text[:start] + draw(st.sampled_from(AWKWARD) | st.binary(max_size=3)) + text[end:]


def loads_or_is_named(kind, file):
    try:
        found = store.load(kind, file)
    except AbreastError as error:
        assert str(file) in str(error)
    else:
        assert kind.model_validate_json(found.model_dump_json()) == found


@pytest.mark.parametrize("stored", STORED, ids=["report", "run"])
@seeded
@given(data=st.data())
def test_a_damaged_file_loads_or_is_named(tmp_path_factory, stored, data):
    file = tmp_path_factory.getbasetemp() / "damaged"
    file.write_bytes(data.draw(damaged(stored.model_dump_json().encode())))
    loads_or_is_named(type(stored), file)


@pytest.mark.parametrize("stored", STORED, ids=["report", "run"])
def test_any_value_in_any_field_loads_or_is_named(tmp_path, stored):
    fields = stored.model_dump(mode="json")
    for key in fields:
        for value in AWKWARD:
            (tmp_path / "file").write_bytes(json.dumps({**fields, key: "@"}).encode().replace(b'"@"', value))
            loads_or_is_named(type(stored), tmp_path / "file")


@seeded
@given(data=st.data())
def test_a_damaged_journal_gives_only_true_samples_and_takes_new_ones(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("journal")
    *samples, later = [(f"é{n}", Reading(n / 7, mean=1.5), Reading(n * 3.0, flops=2.0)) for n in range(5)]
    journal, file = Journal(folder, "key"), folder / "key"
    for sample in samples:
        journal.add(*sample)
    lines = file.read_bytes().strip().splitlines()
    file.write_bytes(data.draw(damaged(file.read_bytes())))
    journal.add(*later)
    whole = set(file.read_bytes().splitlines())
    kept = [sample for sample, line in zip(samples, lines, strict=True) if line in whole]
    assert list(journal.replay()) == [*kept, later]
