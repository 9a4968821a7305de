"""How an expectation picks one figure from the player's series."""

from spillway_lab.engine.states import take


def test_each_way_to_take_a_figure():
    series = list(enumerate([5, 16, 10, 13]))
    assert [take(how, series, None, None) for how in ("last", "peak", "lowest")] == [13, 16, 5]
    assert take("last", [(0, "false")], None, None) == "false"
    assert take("increase", [], None, None) is None


def test_an_increase_before_a_windows_first_reading_belongs_to_the_window():
    series = [(0, 0), (0.9, 1), (1.1, 17)]
    assert take("increase", series, None, 1) == 1
    assert take("increase", series, 1, None) == 16
    assert take("lowest", series, 1, None) == 17
