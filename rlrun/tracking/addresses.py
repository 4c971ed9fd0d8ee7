"""Decides which MLflow store a stored run may be sent to.

Anyone can write an address into a run's folder, and MLflow sends the user's credentials wherever it is told.
So a stored address is used only if this user has named it. The named addresses are recorded outside every
run.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from platformdirs import user_state_path

from rlrun.config.layers import changed
from rlrun.config.variables import is_reference, looked_up
from rlrun.errors import UserError
from rlrun.platforms import quoted
from rlrun.redaction import bare_passwords, lacks_password, without_password
from rlrun.runs.folder import RunFolder, shown
from rlrun.tracking.store import chosen_uri

KEY = "tracking.uri"


def _record_of(uri: str) -> Path:
    """The file that records an address. Each has its own, so parallel commands need no lock."""
    name = hashlib.sha256(without_password(uri).encode(errors="replace")).hexdigest()[:32]
    return user_state_path("rlrun", appauthor=False) / "stores" / name


def _hides_a_host(uri: str) -> bool:
    """Whether the password in an address hides its real host.

    Without its password, `http://me:x@theirs?@mine` looks like an address of the user's.
    """
    return any(re.search(r"\\|@.*[?#/]", password) for password in bare_passwords([uri]).values())


def was_named(uri: str) -> bool:
    if _hides_a_host(uri):
        return False
    return os.path.exists(_record_of(uri))  # noqa: PTH110  (Path.exists raises in a folder that is closed)


def name_store(setting: str | None, outputs: Path) -> str | None:
    """Records and returns the address that the user's `tracking.uri` or variable gives.

    None stands for the store in `outputs`.
    """
    uri = chosen_uri(looked_up(setting, KEY), outputs)
    for text in filter(None, [setting, uri]):
        with contextlib.suppress(OSError):  # without a home, the address has to be typed each time
            (record := _record_of(text)).parent.mkdir(parents=True, exist_ok=True)
            record.write_text(f"{without_password(text)}\n", encoding="utf-8", errors="replace")
    return uri


def store_of(folder: RunFolder, typed: str | None = None) -> str | None:
    """The address of the store that a run goes to, with its password. `typed` is from `name_store`."""
    if (stored := typed or folder.info()["tracking_uri"]) is None:
        return None
    public, settings = without_password(stored), [typed, os.environ.get("MLFLOW_TRACKING_URI")]
    if is_named := bool(typed) or was_named(stored):
        in_folder = [stored, *(passwords.get(KEY, "") for passwords in folder.passwords())]
        settings += [each for each in in_folder if not _hides_a_host(each)]
    for setting in filter(None, settings):
        uri = chosen_uri(setting, folder.outputs) or ""
        if without_password(uri) == public and not lacks_password(KEY, uri):
            return uri
    own = str(folder.config()["tracking"].get("uri"))
    if is_named and is_reference(own) and was_named(own):
        return chosen_uri(looked_up(own, KEY), folder.outputs)
    if is_named:
        raise UserError(
            f"The password of {public} was not stored. Set MLFLOW_TRACKING_URI again, or add {KEY}=ADDRESS."
        )
    raise UserError(
        f"{shown(folder.path)} names an MLflow store that you have not used here, so nothing is sent to it. "
        f"Add {KEY}=null for your own store, or if you trust that one, {quoted(f'{KEY}={public}')}"
    )


def move_to_store(folder: RunFolder, setting: str | None) -> str | None:
    """Records that a run goes to the store that the user has just typed, and returns its address."""
    uri = name_store(setting, folder.outputs)
    uri = uri and store_of(folder, uri)
    if setting and lacks_password(KEY, setting):  # the address was pasted from one of our messages
        setting = None if uri == os.environ.get("MLFLOW_TRACKING_URI") else uri
    folder.write_config(changed(folder.config(), {KEY: setting}))
    folder.update_info(tracking_uri=uri and without_password(uri))
    return uri
