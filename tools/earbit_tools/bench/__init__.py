"""Benchmarks. A suite is a function of no arguments that yields records.

To add one, write it in a new file and list it here.
"""

SUITES = {
    "core": "earbit_tools.bench.core:usual_sizes",
    "large": "earbit_tools.bench.core:large_sizes",
    "commands": "earbit_tools.bench.commands:against_scripts",
    "shapes": "earbit_tools.bench.core:awkward_shapes",
    "growth": "earbit_tools.bench.growth:time_and_memory",
    "daemon": "earbit_tools.bench.daemon:measure",
    "kills": "earbit_tools.bench.daemon_kills:measure",
    "store": "earbit_tools.bench.daemon_months:store",
    "memory": "earbit_tools.bench.daemon_months:memory",
    "health": "earbit_tools.bench.daemon_health:measure",
    "web": "earbit_tools.bench.web:measure",
    "emulator": "earbit_tools.bench.emulator:speed",
    "demo": "earbit_tools.bench.emulator:demo",
    "loud": "earbit_tools.bench.emulator_loud:measure",
}
QUICK = ("core",)
# What `--all` runs. The other suites drive a real daemon in real time, and run by name.
OFFLINE = ("core", "large", "commands", "shapes", "growth")
