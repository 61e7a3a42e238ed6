import json

import pytest


def bisect(box, good, bad, case="track_cost"):
    file = box.root.parent / "found.json"
    done = box.abreast("bisect", good, bad, "-b", case, "--python", "same", "--json", file)
    return done, json.loads(file.read_text())


def test_a_killed_search_resumes_steps_over_a_broken_commit_and_leaves_the_checkout_alone(costed):
    texts = ["COST = 10 # tidy", "COST = (", "COST = 10", "COST = 20", "COST = 20 # tidy"]
    commits = [costed.commit({"demo.py": text}, f"Set {text}") for text in texts]
    costed.write({"demo.py": "COST = 1"})
    before = costed.git("status", "--porcelain"), costed.git("reflog"), costed.git("diff")
    with costed.start("bisect", "HEAD~5", "HEAD", "-b", "track_cost", "--python", "same") as process:
        next(line for line in process.stderr if " against " in line)
        process.kill()
    done, found = bisect(costed, "HEAD~5", "HEAD")
    assert (done.returncode, found["format"], found["commit"]) == (0, 1, commits[3])
    assert done.stdout.startswith(f"First bad commit: {commits[3][:10]} Set COST = 20")
    assert f"Skipped {commits[1][:7]}" in done.stdout
    assert "Resuming" in done.stderr
    assert f"{commits[4][:7]} against" not in done.stderr
    assert (costed.git("status", "--porcelain"), costed.git("reflog"), costed.git("diff")) == before


def test_the_search_follows_a_merge_into_its_branch(costed):
    costed.git("switch", "-c", "side")
    culprit = costed.commit({"demo.py": "COST = 20"})
    costed.commit()
    costed.git("switch", "main")
    costed.commit()
    costed.git("merge", "--no-ff", "--no-edit", "side")
    _, found = bisect(costed, "HEAD~1", "HEAD")
    assert found["commit"] == culprit
    assert found["steps"][0]["merged_by"] == costed.git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("good", "bad", "case", "message"),
    [
        ("HEAD~1", "HEAD", "track_cost", "GOOD and BAD do not differ"),
        ("HEAD~1", "HEAD", "track_cots", "no case matches"),
        ("HEAD", "HEAD~1", "track_cost", "is not an ancestor"),
    ],
)
def test_nothing_to_search_for_is_said_plainly(costed, good, bad, case, message):
    costed.commit()
    done, found = bisect(costed, good, bad, case)
    assert (done.returncode, found["commit"]) == (2, None)
    assert message in done.stderr


def test_of_several_matching_cases_the_worst_is_followed(costed):
    suite = "import demo\ndef track_a(): return demo.A\ndef track_b(): return demo.B\ndef track_c(): return demo.C"
    costed.commit({"demo.py": "A = B = 10", "benchmarks/b.py": suite})
    costed.commit({"demo.py": "A, B = 12, 10"})
    culprit = costed.commit({"demo.py": "A, B, C = 12, 20, 99"})
    done, found = bisect(costed, "HEAD~2", "HEAD", "track_")
    assert (found["commit"], found["case"]["benchmark"], found["matched"]) == (culprit, "b.track_b", 3)
    assert "followed the worst of the 3 cases" in done.stdout
    assert f"{culprit[:10]} --python same -b b.track_b" in done.stdout
