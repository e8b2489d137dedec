import os
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("command")


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def relocated_installation(tmp_path_factory):
    """An installation that was moved after `make install`."""
    from command import BUILD  # only after its asserts are registered

    stage = tmp_path_factory.mktemp("stage")
    environment = {
        name: value for name, value in os.environ.items() if "MAKE" not in name
    }
    subprocess.run(
        ["make", "-s", "-C", BUILD, "install", f"DESTDIR={stage}/root"],
        env=environment,
        check=True,
    )
    return (stage / "root").rename(stage / "moved")


@pytest.fixture(autouse=True, scope="session")
def default_sigint_handler():
    """A shell starts a background job with SIGINT ignored, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
