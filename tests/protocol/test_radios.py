import pytest

from earbit.physics.ground import FOREST
from earbit.physics.radio import crossing_chance, mean_loss_db, reach_m
from earbit_protocol.radios import LORA_RADIO, LoraProfile


@pytest.mark.parametrize(
    ("region", "factor", "size", "airtime_us"),
    [
        # From Semtech's SX1261 calculator, as micropython-lib's test_time_on_air.py quotes it.
        ("US915", 12, 1, 206_848),
        ("US915", 12, 192, 1_476_608),
        # From sx126x_get_lora_time_on_air_numerator in Semtech's sx126x_driver.
        ("EU868", 7, 8, 36_096),
        ("EU868", 7, 17, 51_456),
        ("EU868", 7, 255, 399_616),
        ("EU868", 9, 27, 226_304),
        ("US915", 9, 17, 41_216),
        ("EU868", 11, 20, 741_376),
        ("EU868", 12, 64, 2_793_472),
    ],
)
def test_loras_time_on_air_is_semtechs(region, factor, size, airtime_us):
    assert LoraProfile(region, factor).airtime_us(size) == airtime_us


@pytest.mark.parametrize(("factor", "metres"), [(7, 400), (9, 540), (12, 830)])
def test_lora_reaches_as_far_among_trees_as_its_budget_allows(factor, metres):
    assert reach_m(LoraProfile("EU868", factor), 0, FOREST) == pytest.approx(metres, rel=0.02)


def test_half_the_frames_cross_a_link_at_the_end_of_its_reach():
    losses_db = mean_loss_db(LORA_RADIO, FOREST, [100, reach_m(LORA_RADIO, 0, FOREST)])
    assert losses_db[0] == 31 + 82
    assert crossing_chance(LORA_RADIO, FOREST, losses_db) == pytest.approx([1, 0.5])


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["JP920"], "cannot keep the rules of JP920"),
        (["Mars"], "one of EU868, US915, AU915, IN865"),
        (["IN865", 7, 20], "in IN865, power_dbm must be 14"),
        (["EU868", 7, 27], "14 or 17 or 20 or 22"),
        (["EU868", 13], "from 7 to 12"),
    ],
)
def test_what_the_law_or_the_chip_forbids_is_refused(arguments, error):
    with pytest.raises(ValueError, match=error):
        LoraProfile(*arguments)
