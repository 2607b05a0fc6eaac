"""`earbit alert`: a test alert."""

from pathlib import Path

import click

from earbit_tools.options import site_argument
from earbit_tools.output import format_option, write_records


@click.command("alert")
@site_argument
@format_option
def command(site_path: Path, output_format: str) -> None:
    """Send a test alert to each webhook and Apprise URL of SITE.

    It goes out at once, whether or not the daemon runs, and is not queued if it fails.
    """
    import time
    from concurrent.futures import ThreadPoolExecutor

    from earbit.daemon.outputs.channels import open_channels
    from earbit.daemon.outputs.messages import trial_alert
    from earbit.errors import EarbitError, InputError
    from earbit.site import Site

    site = Site.open(site_path)
    channels = open_channels(site.settings.alerts)
    if not channels:
        raise InputError(
            f"nobody would be told: set webhooks or apprise under [alerts] in {site.path}/site.toml"
        )
    alert = trial_alert(site, time.time())
    with ThreadPoolExecutor(len(channels)) as pool:
        problems = list(pool.map(lambda channel: channel.attempt(alert), channels))
    rows = [
        {
            "channel": channel.label,
            "delivered": problem is None,
            "problem": problem and str(problem),
        }
        for channel, problem in zip(channels, problems, strict=True)
    ]
    write_records(rows, output_format)
    if failed := sum(problem is not None for problem in problems):
        raise EarbitError(f"{failed} of {len(channels)} channels did not take the alert")
