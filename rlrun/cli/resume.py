"""`rlrun resume`: continues a run."""

from argparse import Namespace

from rlrun.cli.common import Outcome, Parser


def parser() -> Parser:
    parser = Parser(
        "resume",
        "Continues a run, or a sweep, from its last saved state, as if it had never stopped.",
        "  rlrun resume latest\n  rlrun resume latest train.steps=5e6",
    )
    parser.add_run()
    parser.add_overrides(
        "values to change, such as a larger train.steps; output_dir says where to look for RUN"
    )
    parser.add_config_dir()  # needed only for a sweep whose config folder has moved
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.cli.summary import summary
    from rlrun.cli.sweep_summary import sweep_outcome
    from rlrun.runs.find import find_folder
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.resume import resume
    from rlrun.training.stored import split_outputs
    from rlrun.training.supervisor import Supervisor

    outputs, changes = split_outputs(args.overrides)
    folder = find_folder(args.run, outputs)
    if folder.is_sweep:
        from rlrun.reports import sweep_report
        from rlrun.sweeps.sweep import resume_sweep

        return sweep_outcome(resume_sweep(folder, changes, args.config_dir, args.allow_import, sweep_report))
    result = resume(folder, changes, Supervisor(for_stderr()), args.allow_import)
    return Outcome(result, summary(result))
