"""`rlrun train`: one run, or a sweep."""

import contextlib
from argparse import Namespace

from rlrun.cli.common import Outcome, Parser


def parser() -> Parser:
    parser = Parser(
        "train",
        "Trains an agent, scores its best checkpoint, and logs it all to MLflow.\n"
        "Groups: env, agent, network and schedule; `rlrun list` shows their choices.",
        "  rlrun train agent=dqn env=flappybird\n"
        "  rlrun train env=cartpole schedule=cosine 'network.hidden=[128,128]'\n"
        "  rlrun train '~preset' train.steps=1e5        without the tuned values\n"
        "  rlrun train -m agent.n_step=1,5 seed=0,1,2\n"
        "  rlrun train --config-dir mine experiment=study   run mine/experiment/study.yaml\n"
        '  eval "$(rlrun -sc install=bash)"             complete keys and choices with Tab',
    )
    parser.add_overrides("a choice for a group, such as agent=ppo, or a setting, such as agent.lr=1e-3")
    parser.add_argument("--multirun", "-m", action="store_true", help="sweep over the values given")
    parser.add_config_dir()
    parser.add_config_name()
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="show the config, and stop")
    parser.add_argument("--package", "-p", metavar="KEY", help="with --cfg, show only this section")
    parser.add_argument(
        "--resolve", action="store_true", help="has no effect: --cfg always resolves interpolations"
    )
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument(
        "--info", "-i", nargs="?", const="all", choices=topics, help="show how Hydra composes the config"
    )
    parser.add_argument(
        "--shell-completion",
        "-sc",
        action="store_true",
        help="set up Tab completion, with install=bash, install=zsh or install=fish",
    )
    parser.add_argument("--hydra-help", action="help", help="show this help message and exit")
    return parser


def run(args: Namespace) -> Outcome | None:
    from rlrun.config.experiments import with_experiment
    from rlrun.config.library import Library

    library = Library(args.config_dir, args.config_name)
    if args.shell_completion:
        from rlrun.cli import completion

        with contextlib.redirect_stdout(args.stdout):
            completion.answer(args.overrides, library)
        return None
    if args.cfg or args.info:
        from rlrun.cli.hydra_flags import answer

        return answer(args, library)
    if args.multirun or with_experiment(args.overrides, library)[1]:
        from rlrun.cli.sweep_summary import sweep_outcome
        from rlrun.reports import sweep_report
        from rlrun.sweeps.sweep import start_sweep

        return sweep_outcome(start_sweep(args.overrides, library, sweep_report))

    from rlrun.training.building.compose import compose

    config = compose(args.overrides, library)

    from rlrun.cli.summary import summary
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.run import start
    from rlrun.training.supervisor import Supervisor

    result = start(config, Supervisor(for_stderr()))
    return Outcome(result, summary(result))
