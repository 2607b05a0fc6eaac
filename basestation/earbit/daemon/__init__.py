"""The base-station daemon. docs/daemon.md says how its parts fit."""
