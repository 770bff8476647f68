"""Keeps what a job starts on this machine, and out of the user's files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Stores and trackers that the user asks for look for their keys under HOME.
_CREDENTIALS = (".aws", ".azure", ".netrc", ".config/gcloud")


@contextmanager
def private_home() -> Iterator[None]:
    """Gives this process, and all that it starts, a HOME that ends with it. Downloaded models stay where they are."""
    before, home = dict(os.environ), Path.home()
    with tempfile.TemporaryDirectory(prefix="pagefork-home-", ignore_cleanup_errors=True) as name:
        private = Path(name)
        # Without this file Ray asks cloud metadata addresses where it runs, whatever its settings.
        (private / "ray_bootstrap_config.yaml").write_text("{}\n")
        (private / ".config").mkdir()
        for credentials in _CREDENTIALS:
            if (home / credentials).exists():
                (private / credentials).symlink_to(home / credentials)
        os.environ.setdefault("HF_HOME", str(Path(before.get("XDG_CACHE_HOME", home / ".cache")) / "huggingface"))
        os.environ.setdefault("PYTHONUSERBASE", str(home / ".local"))
        for folder in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            os.environ.pop(folder, None)
        os.environ.update(HOME=name, HF_HUB_DISABLE_TELEMETRY="1")
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)
