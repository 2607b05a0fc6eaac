import doctest
import inspect
from pathlib import Path

import earbit

PAGE = Path(__file__).resolve().parents[2] / "docs" / "api.md"


def test_the_examples_give_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_the_page_names_every_argument_of_a_locator():
    text = PAGE.read_text("utf-8")
    _, *arguments = inspect.signature(earbit.Locator).parameters
    assert [name for name in arguments if f"`{name}`" not in text] == []
