"""Running commands with the permissions and the limits of an ordinary user, even if the tests run as root."""

import os
import shutil

import pytest

_IS_ROOT = os.geteuid() == 0
# Without these capabilities, the modes and owners of files bind root too.
AS_ORDINARY_USER = []
if _IS_ROOT:
    AS_ORDINARY_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", "--inh-caps=-all"]

needs_permissions = pytest.mark.skipif(_IS_ROOT and not shutil.which("setpriv"), reason="setpriv is not installed")
needs_another_user = pytest.mark.skipif(not _IS_ROOT, reason="only root can give files to another user")


def with_open_files(soft, hard):
    """A prefix that sets the limits on open files."""
    return ["sh", "-c", f'ulimit -Sn {soft} && ulimit -Hn {hard} && exec "$@"', "sh"]
