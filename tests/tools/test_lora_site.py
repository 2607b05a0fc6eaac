"""`earbit init`, `firmware` and `flash` for a site with LoRa or with relays."""

import json

import pytest

from earbit.provision import site_radio
from earbit.site import Site
from earbit_hil.world import World


@pytest.fixture
def init(cli, tmp_path):
    (tmp_path / "motes.csv").write_text("id,lat,lon\na,4.7,116.9\nb,4.702,116.9\n")

    def run(*options, gateway=None, **more):
        if gateway:
            (tmp_path / "posts.csv").write_text(f"id,lat,lon\npost,{gateway}\n")
            options += ("--gateways", tmp_path / "posts.csv")
        return cli("init", tmp_path / "s", "--positions", tmp_path / "motes.csv", *options, **more)

    return run


def config_of(cli, tmp_path, *options):
    folder = tmp_path / "".join(options)
    result = cli("firmware", tmp_path / "s", "-o", folder, *options)
    assert result.exit_code == 0, result.output
    return json.loads((folder / "config.json").read_text())


def test_the_board_region_and_gateways_reach_the_site_and_its_boards(cli, init, tmp_path):
    assert init("--board", "xiao-lora", "--region", "us915", gateway="4.699,116.9").exit_code == 0
    site = Site.open(tmp_path / "s")
    assert site.frame.to_latlon(*site.gateways[0]) == pytest.approx((4.699, 116.9), abs=1e-6)
    assert site_radio(site).bandwidth_hz == 500_000
    for role in ["--gateway"], ["--mote", "a"]:
        config = config_of(cli, tmp_path, *role)
        assert (config["radio"], config["relays"], config["lora"][0]) == ("lora", True, "US915")
        assert config["sx1262"]["cs"] == 4


def test_init_asks_for_the_region(init, tmp_path):
    result = init("--board", "heltec-v3-lora", typed="au915\n")
    assert "Which region" in result.stderr
    assert Site.open(tmp_path / "s").settings.motes.region == "AU915"


@pytest.mark.parametrize(
    ("options", "gateway", "error"),
    [
        (["--board", "xiao-lora"], None, "give --region"),
        (["--board", "xiao-lora", "--region", "KR920"], None, "cannot keep the rules of KR920"),
        (["--board", "lora"], None, "xiao-lora"),
        ([], "47,116.9", "gateway 'post' is 4,"),
    ],
)
def test_init_refuses_and_makes_nothing(init, tmp_path, options, gateway, error):
    result = init(*options, gateway=gateway)
    assert result.exit_code and error in result.stderr
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize(
    ("options", "gateway", "relays"),
    [([], None, False), ([], "4.701,116.9", True), (["--no-relays"], "4.701,116.9", False)],
)
def test_esp_now_motes_relay_if_trees_could_hide_the_gateway(
    cli, init, tmp_path, options, gateway, relays
):
    init(*options, gateway=gateway)
    assert config_of(cli, tmp_path, "--gateway")["relays"] == relays


def test_no_lora_board_is_built_without_a_region(cli, init, tmp_path):
    init()
    result = cli(
        "firmware", tmp_path / "s", "--mote", "a", "--board", "xiao-lora", "-o", tmp_path / "o"
    )
    assert result.exit_code and "set region under [motes]" in result.stderr


def test_flash_takes_the_sites_board_and_names_a_missing_module(cli, init, tmp_path):
    init("--board", "heltec-v3-lora", "--region", "EU868")
    with World(step_s=0.02) as world:
        board = world.add_board("heltec-v3-lora", microphone=False)
        board.serial.bytes_per_s = 1_000_000
        board.set_fault("no-lora")
        board.power_cycle()
        world.run(1)
        command = ["flash", tmp_path / "s", "--port", board.serial.open_pty(tmp_path / "port")]
        with world.real_time():
            failed = cli(*command, "--gateway")
            with world.paused():
                assert "main.py" not in board.flash.files()
                board.set_fault(None)
                board.power_cycle()
                frames = world.air.sniff()
            passed = cli(*command, "--gateway", "--format", "jsonl")
    assert failed.exit_code and "no SX1262 answers" in failed.stderr
    assert json.loads(passed.stdout)["board"] == "heltec-v3-lora" and len(frames) == 1
