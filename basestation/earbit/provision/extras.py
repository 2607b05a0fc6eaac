"""What a site's detector needs on a board besides the firmware."""

from typing import Any

from earbit.site import Site


def detector_extras(site: Site, arch: str | None) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The detector's `options` as the board reads them, and the files that they name."""
    return dict(site.settings.motes.options), {}
