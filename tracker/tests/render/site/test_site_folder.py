"""The old site goes only when the new one is whole, and nobody else's files ever do."""

import contextlib
import json
import subprocess
import sys

import pytest
from site_history import contents, publish, small, text

from abreast.errors import AbreastError
from abreast.render.site import folder
from abreast.render.site.folder import replacing


@pytest.fixture
def box(tmp_path):
    return small(tmp_path / "a prøject")


def put(site, files):
    with replacing(site) as new:
        write(new, files)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@contextlib.contextmanager
def half_way(site):
    """A publish in another process that has written part of a site, and ends when its input does."""
    code = (
        "import pathlib, sys; from abreast.render.site.folder import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as new:\n"
        "    (new / 'half.html').write_text('half'); print('writing', flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, site], text=True, **pipes) as process:
        assert process.stdout.readline() == "writing\n"
        yield process


def test_it_says_how_to_open_the_site(box):
    assert f"Open {(box.site / 'index.html').as_uri()}" in publish(box)


def test_results_alone_need_no_config_or_repository(box, tmp_path):
    results = (box.root / ".asv/results").rename(tmp_path / "results")
    box.root = tmp_path
    publish(box, "--results", results)
    assert f"{tmp_path.name}: no open regression" in text(tmp_path / "html/index.html")


def test_kill_9_leaves_the_old_site_and_the_next_publish_works(box):
    publish(box)
    before = contents(box.site)
    with half_way(box.site) as process:
        process.kill()
    assert contents(box.site) == before
    publish(box)
    assert contents(box.site).keys() == before.keys()
    assert not list(box.root.rglob("half.html"))


def test_a_second_publish_waits_its_turn(box):
    with half_way(box.site) as first:
        second = box.start("publish")
        assert "Waiting for another" in second.stderr.readline()
        first.communicate("\n")
    second.communicate(timeout=120)
    assert (first.returncode, second.returncode) == (0, 0)
    assert (box.site / "index.html").exists()
    assert not (box.site / "half.html").exists()


def test_without_an_atomic_swap_a_site_caught_between_two_renames_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_exchange", lambda *_: False)
    site = tmp_path / "site"
    put(site, {"index.html": "one"})
    put(site, {"index.html": "two"})
    site.rename(tmp_path / ".site.abreast/old")
    with pytest.raises(KeyboardInterrupt), replacing(site):
        raise KeyboardInterrupt
    assert (site / "index.html").read_text() == "two"


def test_truncated_and_stray_files_are_named_and_passed_over(box):
    write(box.root / ".asv/results", {"abreast/cut.run": '{"format": 1, "rev', "secret-host/x.json": "[1"})
    said = publish(box)
    assert "cut.run" in said
    assert "secret-host/x.json" in said
    assert "Could not be read: 2 result files" in text(box.site / "index.html")
    assert not any(b"secret-host" in content for content in contents(box.site).values())


def test_a_newer_format_is_refused_by_name_and_the_old_site_stays(box):
    publish(box)
    before = contents(box.site)
    write(box.root / ".asv/results", {"abreast/future.run": json.dumps({"format": 99})})
    with pytest.raises(AbreastError, match=r"future\.run has format 99"):
        publish(box)
    assert contents(box.site) == before


@pytest.mark.parametrize("output", [".", "benchmarks", "demo.py", ".asv/results", "theirs"])
def test_a_place_that_holds_other_things_is_refused(box, output):
    write(box.root, {"theirs/index.html": "Someone's home page"})
    before = contents(box.root)
    with pytest.raises(AbreastError, match="--output"):
        publish(box, "--output", output)
    assert contents(box.root) == before


def test_files_added_to_a_site_stay_and_its_own_stale_files_go(tmp_path):
    site, theirs = tmp_path / "site", {".git/HEAD": "ref", "CNAME": "x", "data/notes.txt": "mine"}
    put(site, {"index.html": "one", "data/old.js": "", "gone/old.js": ""})
    write(site, theirs)
    (site / "link").symlink_to("nowhere")
    for _ in range(2):
        put(site, {"index.html": "two"})
    found = {str(path): content.decode() for path, content in contents(site).items()}
    del found[folder.MANIFEST]
    assert found == {"index.html": "two", **theirs}
    assert (site / "link").is_symlink()
    assert not (site / "gone").exists()


def test_someone_elses_file_is_not_overwritten_by_a_new_page(tmp_path):
    site = tmp_path / "site"
    put(site, {"index.html": "one"})
    write(site, {"extra.html": "mine"})
    with pytest.raises(AbreastError, match=r"extra\.html"):
        put(site, {"index.html": "two", "extra.html": "page"})
    assert [(site / name).read_text() for name in ("index.html", "extra.html")] == ["one", "mine"]


def test_a_site_of_asv_is_replaced(box):
    write(box.root, {".asv/results/benchmarks.json": '{"version": 2}'})
    subprocess.run([sys.executable, "-m", "asv", "publish"], cwd=box.root, check=True, capture_output=True)
    assert (box.site / "asv.js").exists()
    publish(box)
    publish(box, "--output", "fresh")
    assert contents(box.site).keys() == contents(box.root / "fresh").keys()
