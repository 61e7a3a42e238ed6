"""The site in a real browser. Any console error, dialog or outside request fails the test."""

import functools
import http.server
import re
import threading

import pytest
import site_history as made
from playwright.sync_api import expect
from site_history import CONV, NEW_RUNNER, POOL, RELU, SLOWED, publish, visit

from abreast.model import Benchmark
from abreast.project.git import Repository
from abreast.render.site import links
from abreast.summary import words

VIEWS = [links.benchmark(CONV, {"view": view}) for view in ("history", "scaling", "heat", "ratios", "source")]
PAGES = ["index.html", "events.html", "benchmarks.html", "compare.html", "search.html#q=conv", *VIEWS]


def test_from_the_verdict_to_the_commit_on_the_chart(page, box):
    visit(page, box, "index.html")
    page.get_by_role("link", name="History").first.click()
    expect(page.locator("#chosen")).to_contain_text("Accumulate float16 in float32")
    expect(page.locator("#chosen td .worse")).to_have_text(re.compile(r"\+3\d%"))
    page.locator(".mark.note").click()
    expect(page.locator("#chosen")).to_contain_text("EPYC 7763 -> Xeon 8370C")
    expect(page.locator("#chosen a.hash")).to_have_attribute("href", made.COMMIT_URL + box.hashes[NEW_RUNNER])
    page.locator(".mark.bad").click()
    page.locator("#chosen").get_by_role("link", name="+3").click()
    expect(page.locator("tbody tr")).to_have_count(6)
    page.get_by_role("button", name="Copy: Reproduce").click()
    assert page.evaluate("String(getSelection())").startswith("abreast compare")
    button = page.get_by_role("button", name="Copy: Reproduce")
    expect(button).to_have_text(re.compile("Copied|Selected"))
    expect(button).to_have_text("Copy")


def test_the_url_restores_the_whole_view_with_its_zoom(page, box):
    visit(page, box, VIEWS[0])
    page.get_by_role("combobox", name="channels").select_option("64")
    page.get_by_label("Raw values").select_option("show")
    area = page.locator(".u-over").bounding_box()
    page.mouse.move(area["x"] + area["width"] * 0.7, area["y"] + 100)
    expect(page.locator(".tip")).to_contain_text("Change 33")
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.9, area["y"] + 100, steps=4)
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"from={box.hashes[33][:10]}&to={box.hashes[43][:10]}"))
    expect(page.locator(".mark.note")).to_have_count(0)
    picture = "document.querySelector('canvas').toDataURL()"
    seen, address = (page.evaluate(picture), page.inner_text("#chosen")), page.url
    page.go_back()
    expect(page.locator(".mark.note")).to_have_count(1)
    assert page.evaluate(picture) != seen[0]
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator(".mark.bad")).to_be_visible()
    assert (page.evaluate(picture), page.inner_text("#chosen")) == seen
    page.locator(".u-over").click(position={"x": 3, "y": 100})
    expect(page.locator("#chosen")).to_contain_text("Change 33")


def test_the_chart_and_search_work_from_the_keyboard(page, box):
    visit(page, box, VIEWS[0])
    page.get_by_role("button", name="Show all commits").focus()
    for key in ["Tab", "ArrowLeft", "ArrowLeft", "+"]:
        page.keyboard.press(key)
    expect(page.locator("#chosen")).to_contain_text("Change 45")
    whole = re.compile(f"from={box.hashes[0][:10]}")
    expect(page).not_to_have_url(whole)
    page.keyboard.press("0")
    expect(page).to_have_url(whole)
    for key in ["Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#chosen")).to_contain_text("Accumulate float16")
    page.keyboard.type("/ACCUMULATE\n")
    page.locator("#commits").get_by_role("link", name="Accumulate float16").click()
    expect(page.locator("#worse tbody tr")).to_have_count(6)


def test_scaling_and_ratios_show_what_was_measured(page, box):
    params = {"dtype": "'float16'", "channels": "128", "size": "32"}
    seconds = made.seconds(CONV, params, made.LENGTH) * 1.18

    def last(column):
        return float(re.match(r"[\d.]+", page.locator("tbody tr:last-child td").nth(column).inner_text())[0])

    visit(page, box, VIEWS[1])
    assert last(2) == pytest.approx(made.flops(params) / seconds / 1e9, rel=0.02)
    page.get_by_label("Show").select_option("time")
    expect(page.locator("#view h3")).to_have_text("Time against channels")
    assert last(2) == pytest.approx(seconds * 1e3, rel=0.02)
    page.get_by_role("link", name="Ratios").click()
    expect(page.locator("#view h3")).to_have_text("float16 over float32, against channels")
    float32 = made.seconds(CONV, {**params, "dtype": "'float32'"}, 0) * 1.18
    assert last(1) == pytest.approx(seconds / float32, rel=0.02)


def test_the_heat_map_lights_the_cases_that_moved(page, box):
    visit(page, box, "index.html")
    page.get_by_role("link", name="Heat map").first.click()
    page.get_by_role("combobox", name="dtype").select_option("all")
    expect(page.locator(".card", has=page.locator("h3:text-is('float16')")).locator(".worse")).to_have_count(
        6
    )
    expect(page.locator(".heat .worse")).to_have_count(6)
    page.locator(".heat .worse a").first.click()
    expect(page.locator("#chosen")).to_contain_text(f"{CONV}(dtype=float16, channels=64, size=8)")


def test_any_two_commits_or_tags_compare_across_a_change_of_runner(page, box):
    visit(page, box, "index.html")
    since = page.locator("tr", has_text=RELU).locator("td").nth(1).inner_text()
    page.get_by_role("button", name="Go").click()
    expect(page.locator("#worse tbody tr")).to_have_count(6)
    assert page.locator("#better td").nth(1).inner_text().split() == since.split()
    page.get_by_label("To", exact=True).fill(f" {box.hashes[made.POOL_SLOWED][:7].upper()} ")
    page.keyboard.press("Enter")
    expect(page.locator("#worse tbody a")).to_have_text([re.compile(POOL)] * 2)
    page.get_by_label("From", exact=True).fill("v9")
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text('"v9" is not a tag or commit')


def test_a_printed_case_name_finds_its_chart(page, box):
    name = f"{CONV}(dtype=int8, channels=16, size=8)"
    visit(page, box, "search.html")
    page.keyboard.insert_text(name)
    page.get_by_role("link", name=name).click()
    expect(page.locator("#chosen tbody tr")).to_have_text([re.compile(re.escape(name))])


def test_every_page_fits_390_px_in_dark_mode(page, box):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    for address in [*PAGES, f"events/{next((box.site / 'events').iterdir()).name}"]:
        visit(page, box, address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")


def test_it_works_under_a_sub_path(page, box):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=box.root)
    page.context.set_offline(False)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/.asv/html/")
            page.get_by_role("link", name="History").first.click()
            expect(page.locator("#chosen")).to_contain_text(box.hashes[SLOWED][:7])
            with page.expect_download() as download:
                page.get_by_role("link", name="Download CSV").click()
            assert download.value.path().read_text().startswith("runner,commit,date,dtype")
        finally:
            server.shutdown()


def test_a_mangled_url_is_pointed_out_and_falls_back_to_the_usual_view(page, box):
    visit(page, box, links.benchmark(CONV) + "#view=constructor&p.dtype=x&from=%&to=zz&at=&line=7&scale=1")
    expect(page.locator("#chosen tbody tr")).to_have_count(3)
    named = ['"7"', '"constructor"', 'dtype "x"', '"%"', '"zz"', 'scale "1"']
    expect(page.locator(".notice")).to_contain_text(named)


def test_users_text_stays_text_in_every_view(page, tmp_path):
    box = made.hostile(tmp_path)
    publish(box)
    name = f"../{made.HOSTILE}"
    views = [links.benchmark(name, {"view": view}) for view in ("history", "scaling", "heat", "ratios")]
    for address in [*views, "compare.html", "search.html#q=img", "benchmarks.html"]:
        page.goto("about:blank")
        visit(page, box, address)
        expect(page.locator("#view, table.benchmarks")).to_contain_text("<img src=x onerror=alert(1)>")
        expect(page.locator("main img, a[href^=javascript], .notice")).to_have_count(0)


def test_a_new_workload_is_a_marked_break_and_added_values_keep_their_history(page, tmp_path):
    before = {POOL: Benchmark(params={"size": ["8", "64"]}), RELU: Benchmark(version="1", workload="1")}
    after = {POOL: Benchmark(params={"size": ["64", "16", "8"]}), RELU: Benchmark(version="2", workload="2")}
    box = made.project(tmp_path, 8, benchmarks=before)
    for commit in box.hashes[4:]:
        next((box.root / ".asv/results/abreast").glob(f"{commit[:12]}-*")).unlink()
    made.record(box, Repository(box.root).log("main"), after, start=4)
    publish(box)
    visit(page, box, links.benchmark(RELU))
    expect(page.locator(".mark.note")).to_have_count(1)
    visit(page, box, f"compare.html#base={box.hashes[0]}")
    expect(page.locator("#unknown tr", has_text=RELU)).to_contain_text("workload changed")
    expect(page.locator("#unknown tr", has_text="size=16")).to_contain_text("not measured")
    expect(page.locator("#rest tbody tr")).to_have_count(2)


def test_one_commit_on_two_runners_is_enough_to_draw(page, tmp_path):
    box = made.project(tmp_path, 1)
    made.record(box, Repository(box.root).log("main"), truth=lambda *_: 5.0, label="gpu pool")
    publish(box)
    for address in VIEWS[:4]:
        visit(page, box, address)
        expect(page.locator("#view table").first).to_be_visible()
    visit(page, box, links.benchmark(RELU))
    page.get_by_label("Runner").select_option("gpu pool")
    expect(page.locator("#chosen")).to_contain_text(re.compile(r"(5\.0|4\.9)\d s"))


def test_scripts_word_numbers_as_the_other_reports_do(page, box):
    visit(page, box, "compare.html")
    for unit in ("seconds", "bytes", "unit", "GFLOPS"):
        values = [0, 0.00099996, 0.0123, 1, 99.96, 1234.6, -2.2e6]
        found = page.evaluate("([values, unit]) => values.map((v) => quantity(v, unit))", [values, unit])
        assert found == [words.quantity(value, unit) for value in values]
    ratios = [0.0004, 0.005, 0.5, 0.958, 1, 1.0996, 1.352, 12.54, 1234.5]
    assert page.evaluate("(ratios) => ratios.map(percent)", ratios) == list(map(words.percent, ratios))
