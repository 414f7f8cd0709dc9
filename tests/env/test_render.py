import gymnasium as gym
import numpy as np
import pytest
from PIL import ImageColor
from toy_data import commuter_trips, grid_stops, write_dataset

import umsd_env
from umsd_env import render
from umsd_env.data import load_dataset


def where(frame, colour):
    """The pixels of this colour above the legend, as (x, y)."""
    return np.argwhere((frame[: -render.LEGEND_HEIGHT] == ImageColor.getrgb(colour)).all(2))[:, ::-1]


def city_of(folder, stops):
    return load_dataset(write_dataset(folder, commuter_trips(n_cards=3, days=1), stops))


def test_the_guess_and_the_true_stop_are_where_the_map_has_them(tmp_path):
    city = city_of(tmp_path, grid_stops(24))
    frame = render.draw_chain(city, np.array([5, 0]), 23)
    (truth_x, truth_y), guess = where(frame, render.TRUTH).mean(0), where(frame, render.GUESS)
    assert truth_x < 50 < 550 < guess[:, 0].max()
    assert guess[:, 1].min() < 100 < 400 < truth_y
    assert where(frame, render.CHAIN)[:, 1].min() > 400
    hit = render.draw_chain(city, np.array([5, 0]), 0)
    np.testing.assert_allclose(where(hit, render.GUESS).mean(0), where(hit, render.TRUTH).mean(0), atol=1)


def test_a_frame_after_reset_has_the_lines_and_nothing_of_the_last_episode():
    env = gym.make(umsd_env.ENV_ID, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    env.step(0)
    assert len(where(env.render(), render.GUESS)) > 0
    env.reset(seed=0)
    np.testing.assert_array_equal(env.render(), first)
    assert (first.shape, first.dtype) == ((512, 640, 3), np.uint8)
    assert len(where(first, render.RAIL)) > 500
    assert len(where(first, render.GUESS)) == len(where(first, render.TRUTH)) == 0


def test_a_stray_stop_does_not_shrink_the_city(tmp_path):
    stops = grid_stops(24)
    stops.loc[12, "stop_lon"] = 13.0
    frame = render.draw_chain(city_of(tmp_path, stops), np.array([0, 5]), 12)
    assert np.ptp(where(frame, render.CHAIN)[:, 0]) > 500
    assert len(where(frame, render.GUESS)) > 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_stops_at_one_point_are_drawn_in_the_middle(tmp_path):
    frame = render.draw_chain(city_of(tmp_path, grid_stops(24).assign(stop_lat=48, stop_lon=11)), np.array([1, 2]), 3)
    np.testing.assert_allclose(where(frame, render.TRUTH).mean(0), [320, 240], atol=1)
