"""The site's views follow the reader: what is chosen carries over, and each number is the same wherever it appears."""

import csv
import io
import re
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest
import site_history as made
from histories import START, Recorder, noisy, sha, step, write_asv, write_table
from playwright.sync_api import expect
from site_history import CONV, POOL, POOL_FIXED, POOL_SLOWED, RELU, SLOWED, publish, visit

from abreast.history.build import build_history
from abreast.history.model import Commit
from abreast.model import Case
from abreast.render.site import links
from abreast.render.site.pages import write_site


def site_of(folder, branch=()):
    write_site(build_history(folder / "results", branch), folder / "site")
    return SimpleNamespace(site=folder / "site")


def test_events_are_filtered_and_sorted_with_the_choice_in_the_url(page, tmp_path):
    levels = [step(60, 10, 1.5), step(60, 20, 1.2), step(60, 30, 1.04), step(60, 40, 0.5)]
    write_table(tmp_path / "results", np.column_stack([*levels, *[np.ones(60)] * 6]) * noisy(60, 10, 0.003))
    visit(page, site_of(tmp_path), "events.html")
    names = page.locator("section:visible .row a")

    def shown(*numbers):
        expect(names).to_have_text([f"m{number}.time_it" for number in numbers])

    shown(0, 1, 2, 3)
    expect(page.locator("#doubtful .row a")).to_have_text("m2.time_it")
    for label, value, numbers in [
        ("Sort by", "newest", [1, 0, 2, 3]),
        ("Status", "open", [1, 0, 2]),
        ("Size", "10", [1, 0]),
    ]:
        page.get_by_role("combobox", name=label).select_option(value)
        shown(*numbers)
    page.get_by_role("combobox", name="Benchmark").press_sequentially("M1\n")
    shown(1)
    page.reload()
    shown(1)
    page.get_by_role("combobox", name="Kind").select_option("improvement")
    expect(page.locator(".notice")).to_contain_text("No event")


def test_a_recovered_case_is_shown_so_on_the_events_page_and_on_its_chart(page, tmp_path):
    levels = {"1": step(6, 2, 1.2), "2": step(6, 2, 3) / step(6, 4, 3)}
    Recorder(
        tmp_path / "results", [(Case(benchmark="a.time_x", params={"n": n}), v) for n, v in levels.items()]
    ).record()
    visit(page, site_of(tmp_path), "index.html")
    page.locator(".event h3 a").click()
    expect(page.locator("tbody td:first-child")).to_have_text(
        ["a.time_x(n=1)", f"a.time_x(n=2) Recovered at {sha(4)[:7]}"]
    )
    page.get_by_role("link", name="a.time_x(n=2)").click()
    expect(page.locator("#chosen .pill")).to_have_text("Recovered regression")
    expect(page.locator(".mark")).to_have_text(["!", "↩"])


def test_a_value_is_steady_across_noisy_runs_and_its_interval_covers_their_scatter(page, tmp_path):
    cases = [(Case(benchmark="a.time_x", params={"n": n}), np.full(6, float(n))) for n in ("1", "2")]
    recorder = Recorder(tmp_path / "results", cases)
    for index, speed in enumerate([1.0, 0.73, 1.28, 0.9, 1.1, 1.3]):
        recorder.run(index, speed=speed)
    box, figures = site_of(tmp_path), []
    for index in (1, 2):
        visit(
            page, box, links.benchmark("a.time_x", {"view": "scaling", "head": sha(index)[:10], "p.n": "2"})
        )
        expect(page.locator("#view .help")).to_contain_text(f"Commit {index}")
        figures.append(page.locator("tbody tr:last-child td").nth(1).inner_text())
    (first, low, high), (second, _, _) = (
        list(map(float, re.findall(r"[\d.]+", figure))) for figure in figures
    )
    assert first == pytest.approx(second, rel=0.02)
    assert low < 1.8 < 2.4 < high
    page.get_by_role("link", name="History").click()
    expect(page.locator("#chosen")).to_contain_text("Commit 2")
    assert page.locator("#chosen td").nth(1).inner_text() == figures[1]


def test_a_row_opens_on_the_case_and_the_change_that_it_shows(page, box):
    for address, row in [
        ("benchmarks.html", "tbody tr"),
        ("compare.html", "#worse tbody tr"),
        (None, "tbody tr"),
    ]:
        if address is None:
            visit(page, box, "index.html")
            address = page.locator(".worst a").get_attribute("href")
        visit(page, box, address)
        first = page.locator(row).first
        change, params = (
            first.locator("td").nth(1).inner_text().split(),
            re.search(r"dtype=[\w=, ]+", first.inner_text())[0],
        )
        assert re.fullmatch(r"\+3\d%", change[0])
        first.get_by_role("link").click()
        expect(page.locator("#chosen tbody tr")).to_have_text([re.compile(params)])
        assert page.locator("#chosen td").last.inner_text().split() == change
    page.get_by_role("link", name="Heat map").click()
    expect(page.locator(".heat [aria-current]")).to_contain_text(change[0])
    page.get_by_role("navigation", name="Site").get_by_role("link", name="Compare").click()
    expect(page.locator(".sides")).to_contain_text(re.compile(f"Change {SLOWED - 1}.*Accumulate"))


def test_a_copied_link_shows_the_same_data_after_the_next_publish(page, tmp_path):
    recorder = Recorder(tmp_path / "results", {"a.time_x": step(8, 6, 2)})
    recorder.record(range(4))
    box, addresses = site_of(tmp_path), []
    for address in ("compare.html", links.benchmark("a.time_x")):
        visit(page, box, address)
        addresses.append(page.url)
    recorder.record(range(4, 8))
    site_of(tmp_path)
    for address, part in zip(addresses, (".sides", "#chosen"), strict=True):
        page.goto(address)
        expect(page.locator(part)).to_contain_text("Commit 3")
        expect(page.locator("#view .worse, .mark.bad")).to_have_count(0)


def test_no_view_opens_empty_for_a_benchmark_that_came_late_and_left_early(page, tmp_path):
    for index in range(30):
        values = {"old.time_x": [1.0] * 3, **({"new.time_x": [1.0, 2.0, None]} if 10 <= index < 20 else {})}
        write_asv(tmp_path / "results", index, values, params=[["1", "2", "3"]])
    box = site_of(tmp_path)
    visit(page, box, links.benchmark("new.time_x"))
    expect(page).to_have_url(re.compile(f"from={sha(10)[:10]}&to={sha(19)[:10]}"))
    for view, cells, expected in [
        ("Heat map", ".heat td b", ["+0.0%"] * 2),
        ("Scaling", "tbody td:first-child", ["1", "2"]),
    ]:
        page.get_by_role("link", name=view).click()
        expect(page.locator(cells)).to_have_text(expected)


def test_typing_from_tab_to_keeps_both_and_a_reversed_range_is_pointed_out(page, box):
    visit(page, box, "compare.html")
    page.get_by_label("From", exact=True).select_text()
    page.keyboard.type(box.hashes[40][:7])
    page.keyboard.press("Tab")
    page.keyboard.type(box.hashes[2][:3])
    expect(page.locator(".sides")).to_contain_text(
        "Change 40"
    )  # The redraw comes in the middle of the second hash.
    page.keyboard.type(box.hashes[2][3:7])
    page.keyboard.press("Tab")
    expect(page.locator(".sides")).to_contain_text(re.compile("Change 40.*Change 2 "))
    expect(page.locator(".notice")).to_have_text([re.compile("From is later than To")])


def test_a_touch_drag_zooms(page, box):
    visit(page, box, links.benchmark(RELU))
    area, device = page.locator(".u-over").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in [("touchStart", 0.7), ("touchMove", 0.8), ("touchMove", 0.9), ("touchEnd", None)]:
        points = [{"x": area["x"] + area["width"] * share, "y": area["y"] + 100}] if share else []
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page).to_have_url(re.compile(f"from={box.hashes[33][:10]}&to={box.hashes[43][:10]}"))


def test_search_finds_an_event_by_its_fix_and_takes_a_query(page, box):
    visit(page, box, f"search.html?q={box.hashes[POOL_FIXED]}")
    expect(page.locator("#events a")).to_have_text([re.compile(f"Recovered regression: {POOL}")])
    page.locator("#search").fill(box.hashes[POOL_SLOWED + 1][:7])
    expect(page.locator("#events")).to_have_count(0)


def test_search_finds_an_event_by_its_range_and_by_an_unmeasured_commit_in_it(page, tmp_path):
    recorder = Recorder(tmp_path / "results", {"a.time_x": step(6, 3, 2)})
    recorder.run(0)
    recorder.run(5, previous=0)
    box = site_of(tmp_path, [Commit(sha(index)) for index in range(6)])
    for query, count in [(sha(3)[:8], 1), (sha(0), 0), (f"{sha(0)[:10]}..{sha(5)[:10]}", 1)]:
        page.goto("about:blank")
        visit(page, box, f"search.html#q={query}")
        expect(page.locator("#events a")).to_have_count(count)


def test_a_verdict_grows_old_in_the_browser(page, tmp_path, monkeypatch):
    monkeypatch.setattr("abreast.render.health.Health.is_old", False)
    Recorder(tmp_path / "results", {"a.time_x": np.ones(2)}).record()
    box = site_of(tmp_path)
    for days, visible in [(1, False), (90, True)]:
        page.clock.set_fixed_time(START + timedelta(days))
        visit(page, box, "index.html")
        expect(page.locator("#old")).to_be_visible(visible=visible)


@pytest.mark.parametrize("hostile", [False, True])
def test_the_browser_makes_the_same_csv_as_the_file(page, box, tmp_path, hostile):
    name, box = (f"../{made.HOSTILE}", made.hostile(tmp_path / "project")) if hostile else (CONV, box)
    publish(box)
    publish(box, "--no-csv", "--output", tmp_path / "site")
    assert not (tmp_path / "site/csv").exists()
    visit(page, SimpleNamespace(site=tmp_path / "site"), links.benchmark(name))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    files = download.value.path(), box.site / links.csv(name)
    made_here, written = (list(csv.reader(io.StringIO(path.read_text(encoding="utf-8")))) for path in files)
    assert made_here[0] == written[0]
    assert [row[:-4] for row in made_here] == [row[:-4] for row in written]
    numbers = [
        [[float(cell or "nan") for cell in row[-4:]] for row in table[1:]] for table in (made_here, written)
    ]
    np.testing.assert_allclose(*numbers, rtol=1e-6)


def test_only_a_small_site_writes_csv_files_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr("abreast.render.site.pages._MOST_CSV_ROWS", 2)
    box = made.small(tmp_path)
    for options, expected in [([], False), (["--csv"], True)]:
        publish(box, *options)
        assert (box.site / "csv").exists() == expected
