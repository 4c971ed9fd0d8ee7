"""Environments' settings for tests that need no whole config."""

from rlrun.config.layers import changed
from rlrun.config.library import Library
from rlrun.config.parsing import parse
from rlrun.envs.spec import EnvSpec
from rlrun.training.building.sections import settings_of, target_of

LIBRARY = Library()


def spec_from(name, **settings):
    """The settings of conf/env/NAME.yaml with these changes, not yet filled in."""
    typed = [f"env.{key}={settings[key]}" for key in ("id", "game") if key in settings]
    section = changed(LIBRARY.values([f"env={name}", *typed])["env"], settings)
    return parse(target_of(section, "env", EnvSpec), settings_of(section, "env"), "env.")
