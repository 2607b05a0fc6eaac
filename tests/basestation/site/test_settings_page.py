from earbit.site import Settings
from earbit.site.settings_file import keys, sections
from support.settings_page import PAGE, page


def test_every_setting_is_explained():
    for section in Settings, *sections().values():
        assert all(field.description for field in keys(section).values()), section


def test_the_page_shows_the_settings_as_they_are():
    assert PAGE.read_text("utf-8") == page(), "run: python tests/support/settings_page.py"
