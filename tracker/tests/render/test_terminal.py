"""A long comparison in the terminal."""

from report_samples import case, report

from abreast.render import terminal


def test_a_long_report_ends_with_what_got_slower(capsys):
    faster = [case("faster", 0.5, f"matmul.time_{i}") for i in range(40)]
    terminal.show(report(case("slower", 1.5), *faster))
    assert "Slower: conv.time_conv +50%" in "\n".join(capsys.readouterr().out.splitlines()[-4:])
