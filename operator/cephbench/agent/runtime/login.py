"""Keeps a key that the conductor handed out where librados, fio and the rados tool all find it."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from cephbench.agent.runtime.process import LAST_ACTS
from cephbench.librados.client import Credentials
from cephbench.protocol.steps import Login


def stored(login: Login, conf: Path) -> Credentials:
    """With a copy of `conf`, in a folder that only this user can read."""
    folder = Path(tempfile.mkdtemp(prefix="cephbench-login-"))
    LAST_ACTS.add(partial(shutil.rmtree, folder, ignore_errors=True))
    section = f"[client.{login.user}]"
    (folder / "keyring").write_text(f"{section}\nkey = {login.key}\n")
    (folder / "ceph.conf").write_text(f"{conf.read_text()}\n{section}\nkeyring = {folder / 'keyring'}\n")
    return Credentials(folder / "ceph.conf", login.user)
