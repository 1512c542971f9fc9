from rootward import progress


def test_a_logs_progress_lines_are_told_from_its_notes(monkeypatch, capsys):
    """The review page shows a command's notes, and not its progress."""
    monkeypatch.setattr(progress, "_LINE_SECONDS", -1)
    reporter = progress.Reporter()
    with reporter.task("Ranking") as advance:
        advance(0.1, "")
        advance(0.5, "")
    reporter.say("Of the facts: 5%, or 3, were left out.")
    lines = capsys.readouterr().err.splitlines()
    assert list(map(progress.is_progress_line, lines)) == [True, False]
