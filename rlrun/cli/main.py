"""The `rlrun` command."""

import contextlib
import importlib
import json
import os
import sys
import traceback
from collections.abc import Sequence
from typing import TextIO

from rlrun.errors import Interrupted, RunError, UserError, disk_trouble, failing_on_exit, suggest
from rlrun.garbage import collect_less
from rlrun.platforms import with_arguments
from rlrun.redaction import redacted, scrubbed, without_password

COMMANDS = (
    "train",
    "check",
    "eval",
    "resume",
    "rerun",
    "play",
    "report",
    "export",
    "ui",
    "sync",
    "list",
    "clean",
)

HELP = """\
rlrun: one line to a finished, tracked, repeatable reinforcement-learning experiment.

Train
  rlrun train                                      DQN learns FlappyBird
  rlrun train agent=ppo env=cartpole seed=1        choose an agent, env, network or schedule
  rlrun train agent.lr=1e-3 train.steps=1e6        change any setting
  rlrun train env=gym env.id=Acrobot-v1            any Gymnasium environment
  rlrun train -m agent.lr=1e-3,3e-3 seed=0,1,2     train a run for each combination
  rlrun train -cd mine experiment=study            train a run or sweep that one file describes
  rlrun train env=chain explore=ucb1               choose how to explore
  rlrun train agent=maddpg env=tennis              train several players
  rlrun train --cfg job                            show every setting, and stop
  rlrun check env=gym env.id=Acrobot-v1            examine a task and a config, before training

Then
  rlrun check latest                               find out why a run has not learned
  rlrun eval latest --video bird.mp4               score the best checkpoint, and record a video
  rlrun resume latest train.steps=3e6              continue after Ctrl-C, or with a larger budget
  rlrun rerun latest seed=1                        train a new run from a stored config
  rlrun play latest                                watch the policy in a window
  rlrun play env=snake                             play a game yourself
  rlrun report                                     compare runs and sweeps: a page, a figure or a table
  rlrun export latest --onnx bird.onnx             export a policy that works without rlrun
  rlrun ui                                         see curves, settings and videos in MLflow
  rlrun sync                                       upload what MLflow missed while it was down
  rlrun list                                       list the choices, and which go together
  rlrun list runs                                  list the stored runs
  rlrun clean                                      delete the files that finished runs do not need

A RUN is `latest`, a run's id or the start of it, its folder, or a checkpoint file.
With --json, stdout is one JSON object. `rlrun COMMAND --help` says more."""


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if argv is None:  # rlrun is running as a command, and was not called by another program
        collect_less()
        stdout = _set_aside_stdout()
    else:
        stdout = sys.stdout
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with contextlib.redirect_stdout(stdout), with_arguments([]):  # users' code may parse the command line
            return _dispatch(words)
    except (UserError, RunError) as error:
        print(f"rlrun: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt as interruption:
        return 128 + interruption.signal if isinstance(interruption, Interrupted) else 130
    except BrokenPipeError:  # as in `rlrun list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        return 0
    except Exception as error:
        # An error with a note came from inside the training loop, so an environment or an agent raised it.
        if (trouble := disk_trouble(error)) and not hasattr(error, "__notes__"):
            print(f"rlrun: {trouble}.", file=sys.stderr)
        else:  # a bug in the user's code or in rlrun needs its traceback
            print(scrubbed(traceback.format_exc()), end="", file=sys.stderr)
        return 1


def _set_aside_stdout() -> TextIO:
    """Redirects file descriptor 1 to stderr, and returns a stream for the real stdout.

    The redirection also holds for native code and child processes.
    """
    descriptor = os.dup(1)
    os.dup2(2, 1)
    # By default a pipe uses Windows' code page or the locale's, which may lack the policy map's arrows.
    return os.fdopen(descriptor, "w", buffering=1, encoding="utf-8", errors="surrogateescape")


def _dispatch(words: list[str]) -> int:
    if words[:1] in (["-sc"], ["--shell-completion"]):  # as Hydra's completion scripts call it
        words = ["train", *words]
    if words == ["--version"]:
        print(f"rlrun {importlib.import_module('importlib.metadata').version('rlrun')}")
        return 0
    if not words or words[0] in ("-h", "--help", "help"):
        print(HELP)
        return 0
    flags = next((i for i, word in enumerate(words) if word in COMMANDS or not word.startswith("-")), 0)
    name = words.pop(flags)
    if name not in COMMANDS:
        hint = f"Did you mean `rlrun train {name}`?" if "=" in name else suggest(name, COMMANDS)
        raise UserError(f"'{name}' is not a command. {hint}")

    command = importlib.import_module(f"rlrun.cli.{name}")
    args = command.parser().parse_intermixed_args(words)
    args.stdout = sys.stdout
    # Whatever an environment prints must not spoil the output.
    with contextlib.redirect_stdout(sys.stderr), failing_on_exit():
        outcome = command.run(args)
    if outcome is None:
        return 0
    print(json.dumps(redacted(outcome.fields)) if args.json else without_password(outcome.text), flush=True)
    return outcome.status
