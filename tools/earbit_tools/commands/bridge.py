"""`earbit bridge`: link a gateway to a daemon on another host."""

import click


@click.command("bridge")
@click.argument("broker", envvar="EARBIT_BROKER")
@click.option("--port", help="The gateway's serial port. Normally it is found on USB.")
@click.option("--no-dtr", is_flag=True, help="Release DTR and RTS, for a board that they reset.")
@click.option("--no-rts", is_flag=True, help="Release RTS only.")
def command(broker: str, port: str | None, no_dtr: bool, no_rts: bool) -> None:
    """Pass a gateway's lines through an MQTT broker, and keep its frames over an outage.

    BROKER is mqtt[s]://[user:password@]host[:port]/topic, with a topic for each gateway. Give the
    daemon the same address as a port. Put it in EARBIT_BROKER to keep a password out of `ps`.
    """
    from earbit.daemon.links.bridge import Bridge
    from earbit.daemon.links.finder import is_bridge
    from earbit.daemon.mqtt import Address
    from earbit_tools.running import logging_to_stderr, stopping_on_signals

    if port and is_bridge(port):
        raise click.UsageError("--port is the gateway's serial port, not a broker")
    ports = [port] if port else []
    bridge = Bridge(Address.parse(broker), ports, not no_dtr, not (no_dtr or no_rts))
    with logging_to_stderr(), stopping_on_signals(bridge.stop):
        bridge.run()
