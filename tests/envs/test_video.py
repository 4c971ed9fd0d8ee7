"""A video decodes to the frames of the episode that it shows."""

import av
import numpy as np
import pytest

from rlrun.compiler.streams import Noise
from rlrun.envs.ids import GAMES
from rlrun.tracking.video import write_video
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import FINAL, episode_seeds, record


def decoded(path):
    with av.open(str(path)) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def episode(policy, config):
    (seed,), action_seeds = episode_seeds(config, FINAL, 1)
    envs, noise = config.env.build(1, "eval"), Noise(action_seeds)
    obs = envs.reset([seed])
    frames, ended = [envs.render(0)], False
    while not ended:
        step = envs.step(policy.act(obs, noise, True), np.ones(1, bool))
        obs, ended = step.obs, step.ended[0]
        frames.append(envs.render(0))
    return np.array(frames)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".mp4", ".gif"])
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "Snake" else pytest.mark.slow) for name in GAMES]
)
def test_a_video_shows_the_episode(name, suffix, tmp_path):
    config = compose(["agent=random", f"env={name.lower()}", "env.max_episode_steps=6", "env.frame_skip=2"])
    policy, path = config.new_policy(), tmp_path / f"film{suffix}"
    expected = episode(policy, config).astype(int)
    assert record(policy, config, path, 100) == len(expected) > 1

    film, (height, width) = decoded(path), expected.shape[1:3]
    scale = film.shape[1] // height
    assert len(film) == len(expected) and max(film.shape[1:3]) >= 400
    film = film[:, scale // 2 :: scale, scale // 2 :: scale][:, :height, :width]
    errors = np.array([np.square(expected - frame).mean(axis=(1, 2, 3)) for frame in film])
    assert errors.diagonal().max() < 10**2  # of 255
    assert np.array_equal(errors.diagonal(), errors.min(axis=1))  # each is most like its own moment


def test_a_gif_keeps_a_small_screen_crisp_and_its_colours_exact(tmp_path):
    colours = np.array([(255, 120, 120), *[(grey, grey, grey) for grey in range(200)]], np.uint8)
    frames = colours[np.random.default_rng(0).integers(len(colours), size=(3, 40, 50))]
    write_video(tmp_path / "film.gif", iter(frames), 30)
    assert np.array_equal(decoded(tmp_path / "film.gif"), frames.repeat(8, axis=1).repeat(8, axis=2))


@pytest.mark.parametrize("suffix", [".mp4", ".gif"])
def test_a_video_runs_at_the_games_pace(suffix, tmp_path):
    write_video(tmp_path / f"film{suffix}", (np.full((8, 8, 3), n, np.uint8) for n in range(15)), 7.5)
    with av.open(str(tmp_path / f"film{suffix}")) as video:
        assert video.duration / av.time_base == pytest.approx(2, abs=0.05)


def test_no_frames_make_no_file(tmp_path):
    assert write_video(tmp_path / "film.mp4", iter([]), 30) == 0 and not any(tmp_path.iterdir())
