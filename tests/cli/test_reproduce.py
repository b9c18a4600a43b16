import pytest
from click.testing import CliRunner

from hmax.cli import main


@pytest.mark.parametrize("experiment", ["faces", "mirror"])
@pytest.mark.parametrize("name", ["results.json", "report.html"])
def test_existing_results_are_kept(tmp_path, experiment, name):
    (tmp_path / name).write_text("mine")
    result = CliRunner().invoke(main, ["reproduce", experiment, "--out", str(tmp_path)])
    assert result.exit_code == 1
    assert "--overwrite" in result.output
    assert (tmp_path / name).read_text() == "mine"
