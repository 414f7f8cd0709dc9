import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_is_short_and_learns_on_a_small_budget(example, tmp_path, monkeypatch, capsys):
    source = example.read_text()
    assert len(source.splitlines()) < 60
    script = tmp_path / example.name
    script.write_text(re.sub(r"\d00_000", "10_000", source).replace("seeds=2", "seeds=1"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    precisions = re.findall(r"(?:precision|MoveTable +1|attentive +1) +(0\.\d+)", output)
    assert precisions
    assert all(float(precision) > 0.25 for precision in precisions)
    assert "failed" not in output
