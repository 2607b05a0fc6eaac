"""Builds the tables of docs/settings.md from the settings' own fields. Run it to rewrite them."""

from pathlib import Path

from earbit.site import Settings
from earbit.site.settings_file import explanation, keys, sections, toml_value

PAGE = Path(__file__).resolve().parents[2] / "docs" / "settings.md"
MARK = "<!-- The rest is written by `python tests/support/settings_page.py`. -->\n"
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def page():
    lines = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK, "## Top level", *table(Settings)]
    for name, section in sections().items():
        lines += [f"## `[{name}]`", "", " ".join(section.__doc__.split()), *table(section)]
    return "\n".join(lines)


def table(section):
    yield from ("", "| Key | Default | Range | Meaning |", "|---|---|---|---|")
    for name, field in keys(section).items():
        default = field.get_default(call_default_factory=True)
        shown = "unset" if default is None else f"`{toml_value(default)}`"
        bounds = ", ".join(
            f"{sign} {getattr(rule, bound):g}"
            for rule in field.metadata
            for bound, sign in BOUNDS.items()
            if hasattr(rule, bound)
        )
        example = f" Example: `{toml_value(field.examples[0])}`" if field.examples else ""
        yield f"| `{name}` | {shown} | {bounds} | {explanation(field)}{example} |"
    yield ""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
