import numpy as np
import pytest
import shapely
from shapely import LineString

from umsd_env import UmsdError
from umsd_env.areas import AreaSettings, build_areas


def street_grid(south=-1450):
    """Streets through the centres of the cells. They cross without sharing vertices."""
    along = np.arange(-1450, 1500, 100)
    return [LineString([(x, south), (x, 1450)]) for x in along] + [
        LineString([(-1450, y), (1450, y)]) for y in along[along >= south]
    ]


def cover(areas, stop):
    return shapely.union_all(areas.geometry[areas.serving[:, [stop]].nonzero()[0]])


STOPS = [(50, 50), (0, 0), (-950, -50)]
"""The second stop is the median, which keeps the city's plane the one that the streets are drawn on."""


def test_on_a_grid_the_walk_is_the_manhattan_distance(city_at, write_layer, tmp_path):
    write_layer(tmp_path / "streets.gpkg", street_grid(), crs=32632)
    areas = build_areas(city_at(STOPS, rail=[2], folder=tmp_path), AreaSettings(walk_m=420, rail_walk_m=520))
    x, y = np.mgrid[-1450:1500:100, -1450:1500:100]
    for stop, reach in ((0, 420), (2, 520)):
        expected = abs(x - STOPS[stop][0]) + abs(y - STOPS[stop][1]) <= reach
        np.testing.assert_array_equal(shapely.contains_xy(cover(areas, stop), x, y), expected)


def test_nobody_walks_across_a_river(city_at, write_layer, tmp_path):
    far_bank = [LineString([(-1450, y), (1450, y)]) for y in (-50, -150, -250)]
    write_layer(tmp_path / "streets.gpkg", street_grid(south=50) + far_bank)
    assert cover(build_areas(city_at(STOPS)), 0).bounds[1] < -100
    assert cover(build_areas(city_at(STOPS, folder=tmp_path)), 0).bounds[1] == 0


def test_a_stop_beyond_the_network_falls_back_to_straight_lines(city_at, write_layer, tmp_path):
    write_layer(tmp_path / "streets.gpkg", street_grid())
    stops = [(0, 0), (9020, 9020), (-900, -900)]
    assert cover(build_areas(city_at(stops, folder=tmp_path)), 1).equals(cover(build_areas(city_at(stops)), 1))


def test_streets_of_another_city_are_refused(city_at, write_layer, tmp_path):
    write_layer(tmp_path / "streets.gpkg", [LineString([(90_000, 0), (91_000, 0)])])
    with pytest.raises(UmsdError, match="same city"):
        build_areas(city_at(STOPS, folder=tmp_path))


def test_a_file_without_lines_is_refused(city_at, write_layer, tmp_path):
    write_layer(tmp_path / "streets.gpkg", [shapely.box(0, 0, 9, 9)])
    with pytest.raises(UmsdError, match="one layer of LineStrings"):
        build_areas(city_at(STOPS, folder=tmp_path))
