"""`rlrun export`: saves a policy as a model that works without rlrun."""

import re
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from rlrun.cli.common import Outcome, Parser, file_ending, only_keys, table, writing
from rlrun.errors import UserError
from rlrun.platforms import command_line, with_variable
from rlrun.redaction import without_password

MOST_BOUNDS = 32  # the most bounds that are printed one by one; the JSON has them all


def parser() -> Parser:
    parser = Parser(
        "export",
        "Exports a policy, with its normalisation inside, and checks it against the policy's own actions.",
        "  rlrun export latest --onnx bird.onnx\n  rlrun export latest --register bird",
    )
    parser.add_run()
    parser.add_overrides(
        "output_dir says where to look for RUN; tracking.uri names another registry; env.factory, "
        "env.options.* and env.wrappers supply values that the checkpoint does not store"
    )
    parser.add_argument("--onnx", type=Path, metavar="FILE", help="write an ONNX file")
    parser.add_argument("--register", metavar="NAME", help="add a version of this model to MLflow's registry")
    parser.add_argument(
        "--raw",
        action="store_true",
        help="make the model take the environment's own observation, with one input per key",
    )
    parser.add_argument(
        "--mask",
        action=BooleanOptionalAction,
        help="add an input, `mask`, that marks the allowed actions; default: "
        "on if the policy was trained with masks",
    )
    parser.add_checkpoint()
    return parser


def run(args: Namespace) -> Outcome:
    from rlrun.config.overrides import key_of

    file = file_ending(args.onnx, "--onnx", ".onnx")
    options = [key for key in map(key_of, args.overrides) if key.startswith("env.options")]
    settings = only_keys(
        args.overrides, ["output_dir", "tracking.uri", "env.factory", "env.wrappers", *options]
    )
    if not file and args.register is None:
        raise UserError("Say where to export the policy: add --onnx FILE, --register NAME, or both.")
    if args.register is not None and not re.fullmatch(r"\w[\w .-]{0,200}", args.register):
        raise UserError(
            f"--register {args.register} should be a name made of letters, digits, spaces and any of _ . -"
        )

    from rlrun.export.model import export, needs_mask_input
    from rlrun.runs.find import find_checkpoint, outputs_of
    from rlrun.runs.folder import replacing
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.stored import open_run

    words = [word for word in args.overrides if not word.lstrip("+").startswith("tracking.uri")]
    path = find_checkpoint(args.run, outputs_of(settings), args.checkpoint)
    store = _store(path, settings) if args.register else None
    policy, config = open_run(str(path), [*words, "device=cpu"], args.allow_import)
    with for_stderr().doing("exporting"):
        exported = export(policy, config, args.raw, args.mask)
    if needs_mask_input(config) and args.mask is False:
        for_stderr().warn("With --no-mask, the model may choose an action that this environment forbids.")
    checked = len(next(iter(exported.inputs.values())))
    fields: dict[str, Any] = exported.description | {"checked": checked, "agreement": exported.agreement}
    facts = [
        (title, f"{name}: {_form(tensor)}{_range(fields['bounds'][name])}")
        for title, end in (("Input", "inputs"), ("Output", "outputs"))
        for name, tensor in fields[end].items()
    ]
    if flags := fields["obs"].get("mask_flags"):
        facts.append(
            ("Mask", f"each player's row of obs ends with {flags} flags: 1 for an action that is allowed")
        )
    facts += _around(fields["wrappers"], config.env.frame_skip)
    facts.append(("Checked", f"{exported.agreement:.1%} of the policy's actions on {checked:,} observations"))
    if file:
        with writing(file, "--onnx"), replacing(file) as partial:
            partial.write_bytes(exported.model.SerializeToString())
        fields["onnx"] = str(file)
        facts.append(("File", str(file)))
    if store:
        fields["registered"], command = _register(
            exported, args.register, config.run.tracking.experiment, *store
        )
        facts += [("Model", fields["registered"]["uri"]), ("Serve", command)]
    return Outcome(fields, table(facts))


def _form(tensor: dict[str, Any]) -> str:
    return f"{tensor['dtype']} ({', '.join(map(str, tensor['shape']))})"


def _range(bounds: dict[str, Any]) -> str:
    def text(end: str | list[str]) -> str:
        if isinstance(end, str):
            return end
        if len(end) > MOST_BOUNDS:
            return f"between {min(end, key=float)} and {max(end, key=float)} by entry"
        return f"[{', '.join(end)}]"

    low, high = bounds["low"], bounds["high"]
    return ", with no bounds" if (low, high) == ("-inf", "inf") else f", from {text(low)} to {text(high)}"


def _around(wrappers: list[dict[str, Any]], frame_skip: int) -> list[tuple[str, str]]:
    """Rows for `table` that list the wrappers and frame skip, which the model's caller must apply."""
    lines = ["These are not in the model. Its caller must apply them, innermost first:"] * bool(wrappers)
    for wrapper in wrappers:
        changes = [
            f"the environment's {name} is {spaces['inner']}, and the model's {spaces['outer']}"
            for name in ("observation", "action")
            if (spaces := wrapper.get(name))
        ]
        lines.append(f"{wrapper['name']}{': ' * bool(changes)}{'; '.join(changes)}")
    rows = [("" if i else "Wrappers", line) for i, line in enumerate(lines)]
    return rows + [("Repeat", f"each action {frame_skip} times, as env.frame_skip did")] * (frame_skip > 1)


def _store(path: Path, settings: dict[str, Any]) -> tuple[str, Path, str | None]:
    """The URI and the outputs folder of the MLflow store that holds the run, and the run's id in it."""
    from rlrun.runs.find import folder_of, outputs_of
    from rlrun.tracking.addresses import name_store, store_of
    from rlrun.tracking.store import store_uri

    folder = folder_of(path)
    outputs = folder.outputs if folder else outputs_of(settings)
    if folder and "tracking.uri" not in settings:
        uri = store_of(folder)
    elif (uri := name_store(settings.get("tracking.uri"), outputs)) and folder:
        uri = store_of(folder, uri)
    return store_uri(uri, outputs), outputs, folder.link().get("run_id") if folder else None


def _register(
    exported: Any, name: str, experiment: str, uri: str, outputs: Path, run_id: str | None
) -> tuple[dict[str, Any], str]:
    """Registers the model, and returns its version and the command that serves it."""
    from rlrun.export.registry import register

    with writing(outputs / "mlflow.db", "output_dir"):
        model = register(exported, name, uri, experiment, outputs, run_id)
    serve = ["mlflow", "models", "serve", "-m", model["uri"], "--env-manager", "local"]
    return model, with_variable("MLFLOW_TRACKING_URI", without_password(uri), command_line(serve))
