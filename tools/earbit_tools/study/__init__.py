"""Seeded Monte-Carlo studies.

To add a built-in study, write `run(bench: Bench) -> list[dict]` in a new file and list it here.
Its rows are printed and saved as results.csv.
"""

STUDIES = {
    "alerts": "earbit_tools.study.alerts.table:run",
    "paper": "earbit_tools.study.paper:run",
    "sensgru": "earbit_tools.study.sensgru:run",
    "detector-costs": "earbit_tools.study.detector_costs:run",
    "scenes": "earbit_tools.study.scenes:run",
    "tracking": "earbit_tools.study.tracking:run",
    "weather": "earbit_tools.study.weather:run",
}
