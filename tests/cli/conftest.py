from contextlib import closing

import pytest

from tests.support.shell import Shell


@pytest.fixture
def shell(tmp_path, driver):
    """It shares its folders with the first server that `serve` starts."""
    with closing(Shell(tmp_path / "server0", driver)) as shell:
        yield shell
