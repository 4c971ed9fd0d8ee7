"""`rlrun rerun`: a new run from a stored run's config."""

from argparse import Namespace

from rlrun.cli.common import Outcome, Parser


def parser() -> Parser:
    parser = Parser(
        "rerun",
        "Trains a new run from the complete config that RUN stored. "
        "Presets and defaults are not applied again.\n"
        "If RUN is a sweep, its winner's config is used.",
        "  rlrun rerun latest\n  rlrun rerun 3f2a seed=1 agent.lr=3e-4",
    )
    parser.add_run()
    parser.add_overrides(
        "values to change; output_dir says where to look for RUN, and where the new run goes"
    )
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.cli.summary import summary
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.rerun import rerun
    from rlrun.training.stored import split_outputs
    from rlrun.training.supervisor import Supervisor

    outputs, changes = split_outputs(args.overrides)
    result = rerun(args.run, outputs, changes, Supervisor(for_stderr()), args.allow_import)
    return Outcome(result, summary(result))
