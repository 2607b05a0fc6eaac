"""One daemon to a site. The system drops the lock when its holder dies, however it dies."""

from contextlib import AbstractContextManager

from filelock import FileLock, Timeout

from earbit.errors import EarbitError
from earbit.site import Site

LOCK_FILE = ".daemon.lock"


def hold_site(site: Site) -> AbstractContextManager[object]:
    try:
        return FileLock(site.path / LOCK_FILE, timeout=0, thread_local=False).acquire()
    except Timeout:
        raise EarbitError(f"another daemon is already running on {site.path}") from None
