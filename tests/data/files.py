"""A small table, and ways to read it as a run would."""

import pytest

from rlrun.data.dataset import Dataset
from rlrun.data.reading import read
from rlrun.data.settings import AUTO, Columns, DataSettings
from rlrun.envs.convert.converter import Converter
from rlrun.envs.spaces import Spaces
from rlrun.errors import UserError

NAMED = {"episode": "day", "obs": ("indoors", "price"), "action": ("set_point",)}
CLEAN = """\
day,indoors,price,set_point,reward
1,18.5,60,21,-0.0
1,19.25,1500,22.5,-1.5
1,20,60,15,-2
2,-3.5,80,30,0.5
2,17,1e-3,18,4
"""


def settings(path, sha256=None, **named):
    keys = "episode", "obs", "action", "reward", "terminated", "truncated", "mask"
    return DataSettings(str(path), Columns(**dict.fromkeys(keys, AUTO) | named), None, 0.1, sha256)


def saved(folder, text, name="log.csv"):
    """Each file gets a folder of its own, since what was read is remembered by a file's time and size."""
    (own := folder / str(len(list(folder.iterdir())))).mkdir()
    (own / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return own / name


def log_in(path, **named):
    return read(settings(path, **named))


def dataset(path, obs_space, action_space, **named):
    return Dataset(settings(path, **named), Spaces.through(Converter.plain(obs_space, action_space)))


def refusal(function, *args, **named):
    with pytest.raises(UserError) as caught:
        function(*args, **named)
    (line,) = str(caught.value).splitlines()
    return line
