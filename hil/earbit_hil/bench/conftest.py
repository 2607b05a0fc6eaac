from contextlib import ExitStack

import pytest

from earbit_hil.bench.launch import Choices
from earbit_hil.bench.rig import emulated_boards, open_rig
from earbit_hil.bench.scene import FAMILIES, open_scene


def choices_of(config):
    return getattr(config, "earbit_choices", Choices())


def pytest_configure(config):
    config.addinivalue_line("markers", "real_time: uses boards behind serial ports")


def pytest_generate_tests(metafunc):
    if "index" in metafunc.fixturenames:
        choices = choices_of(metafunc.config)
        boards = dict(enumerate(choices.ports)) or dict(enumerate(emulated_boards(choices)[1:], 1))
        metafunc.parametrize("index", boards, ids=list(boards.values()), scope="session")


def pytest_terminal_summary(terminalreporter):
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    figures = [(r.head_line, *figure) for r in reports for figure in r.user_properties]
    if figures and hasattr(terminalreporter.config, "earbit_choices"):
        terminalreporter.section("measured")
        for test, name, value in figures:
            terminalreporter.line(f"{test}: {name} = {value}")


@pytest.fixture
def measured(request):
    """Notes a figure for the summary and the JUnit file, and returns it."""

    def note(name, value):
        shown = float(f"{value:.4g}") if isinstance(value, float) else value
        request.node.user_properties.append((name, shown))
        return value

    return note


@pytest.fixture(scope="session")
def choices(pytestconfig):
    return choices_of(pytestconfig)


@pytest.fixture
def sized(choices):
    """Picks a test's size: the quick one, or with --full the one that the manual quotes."""
    return lambda quick, full: full if choices.full else quick


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def new_scene(choices, tmp_path):
    if choices.ports:
        pytest.skip("needs control of the air, the power or the clock, which only the emulator has")
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(open_scene(tmp_path, *args, **kwargs))


@pytest.fixture
def scene(new_scene, family):
    """One mote of each family in turn, joined and done learning."""
    scene = new_scene(family)
    scene.await_bits()
    return scene


@pytest.fixture(scope="session")
def rig(choices, tmp_path_factory):
    with open_rig(tmp_path_factory.mktemp("rig"), choices) as rig:
        yield rig


@pytest.fixture(scope="session")
def mote(rig, index):
    """The board at this index, flashed as a mote."""
    if index == rig.gateway_index:
        pytest.skip("this board is the gateway")
    rig.flash_mote(index, "--no-self-test")
    return rig.remotes[index]


@pytest.fixture
def is_nrf(rig, index):
    return rig.is_nrf[index]


@pytest.fixture
def gateway(rig, index, mote):
    return rig.gateway_for(index) or pytest.skip(
        "give a second board as the gateway: an ESP32, or one with LoRa"
    )
