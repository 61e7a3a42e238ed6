"""A comparison in the terminal."""

from report_samples import case, report

from abreast.render import terminal


def test_a_long_report_ends_with_what_got_slower(capsys):
    faster = [case("faster", 0.5, f"matmul.time_{i}") for i in range(40)]
    terminal.show(report(case("slower", 1.5), *faster))
    assert "Slower: +50% (+47% to +53%) in conv.time_conv" in "\n".join(
        capsys.readouterr().out.splitlines()[-4:]
    )


def test_a_group_is_headed_by_its_range_and_no_interval_in_a_line_that_fits(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    ratios = (0.78, 0.28, 0.966, 0.962)
    terminal.show(report(*(case("faster", r, f"graphs.{'Long' * 5}.time_{r}") for r in ratios)))
    [heading] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Faster")]
    assert heading.startswith("Faster: -72% at most, -3.4% at least in 4 cases of graphs.")
    assert heading.endswith("and 3 more") and len(heading) <= 100


def test_a_group_names_the_changed_code_of_all_its_cases(capsys):
    reached = {1.5: [], 1.4: ["ops.relu"], 1.3: ["ops.sin", "ops.relu"], 1.2: None}
    terminal.show(
        report(*(case("slower", r, f"ops.time_{r}", changed_functions=f) for r, f in reached.items()))
    )
    assert "Changed code that they run: ops.relu, ops.sin\n" in capsys.readouterr().out


def test_a_group_is_said_to_run_no_changed_code_only_if_that_is_known_of_every_case(capsys):
    for second, said in ([], True), (None, False):
        cases = [
            case("slower", 1.5, f"ops.time_{i}", changed_functions=f) for i, f in enumerate([[], second])
        ]
        terminal.show(report(*cases))
        assert ("These cases run no changed function" in capsys.readouterr().out) is said


def test_a_new_case_is_shown_with_its_time_and_rate(capsys):
    terminal.show(
        report(case("new", flops=3e8, base=None, low=None, high=None).model_copy(update={"ratio": None}))
    )
    out = capsys.readouterr().out
    assert out.startswith("1 new case")
    assert "conv.time_conv  3.00 ms  100 GFLOPS" in out
