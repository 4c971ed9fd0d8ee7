"""`rlrun list`: lists the available agents, environments and other choices, or the stored runs."""

import time
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from rlrun.cli.common import Outcome, Parser, only_keys, table
from rlrun.errors import UserError, suggest
from rlrun.wording import number

if TYPE_CHECKING:
    from rlrun.config.library import Library

TOPICS = {
    f"{group}s": group
    for group in ("agent", "env", "network", "schedule", "explore", "sweep", "preset", "experiment")
}


def parser() -> Parser:
    parser = Parser(
        "list",
        "Shows the agents, environments, networks, schedules, exploration and presets, or the runs.",
        "  rlrun list\n  rlrun list envs\n  rlrun list runs output_dir=elsewhere --where agent=ppo",
    )
    parser.add_argument(
        "words", metavar="WHAT", nargs="*", default=[], help=f"runs, or any of {', '.join(TOPICS)}"
    )
    parser.add_config_dir()
    parser.add_where()
    return parser


def run(args: Namespace) -> Outcome:
    settings = only_keys([word for word in args.words if "=" in word], ["output_dir"])
    topics = [word for word in args.words if "=" not in word] or [*TOPICS]
    if topics == ["runs"]:
        return _runs(settings, args.where)
    if args.where:
        raise UserError("--where applies only to runs. Use `rlrun list runs --where KEY=VALUE`.")
    topics = [
        "envs" if topic == "environments" else topic + "s" * (topic in TOPICS.values()) for topic in topics
    ]
    for topic in topics:
        if topic not in TOPICS:
            raise UserError(f"Cannot list '{topic}'. {suggest(topic, ['runs', *TOPICS])}")

    from rlrun.config.library import Library

    library = Library(args.config_dir)
    fields = {topic: _choices(TOPICS[topic], library) for topic in topics}
    return Outcome(
        fields,
        "\n\n".join(_describe(topic, choices) for topic, choices in fields.items() if choices)
        or "There are none. Add your own with --config-dir.",
    )


def _choices(group: str, library: "Library") -> list[dict[str, Any]]:
    from rlrun.agents.base import action_kind
    from rlrun.training.building.able import able_agents, agent_classes, env_task

    choices: list[dict[str, Any]] = [
        {"name": name, "description": library.description(group, name)} for name in library.options(group)
    ]
    agents = agent_classes(library) if group in ("agent", "env") else {}
    for choice in choices:
        name = choice["name"]
        if group == "agent":
            choice["actions"] = agents[name].actions if name in agents else ()
        elif group == "env":
            task = env_task(name, library)
            choice["actions"] = task and action_kind(task.action_space)
            choice["agents"] = task and able_agents(agents, task)
        elif group == "preset":
            owners = [agent for agent in library.options("agent") if name.startswith(f"{agent}_")]
            choice["agent"] = max(owners, key=len, default=None)
    return choices


def _describe(topic: str, choices: list[dict[str, Any]]) -> str:
    def plainly(kinds: Any) -> str:
        return ", ".join(
            dict.fromkeys("discrete" if kind == "discrete" else "continuous" for kind in kinds if kind)
        )

    if topic == "presets":
        by_agent: dict[str, list[str]] = {}
        for choice in choices:
            prefix = f"{choice['agent']}_" if choice["agent"] else ""
            by_agent.setdefault(prefix, []).append(choice["name"].removeprefix(prefix))
        rows: list[tuple[str, ...]] = [(prefix, " ".join(envs)) for prefix, envs in by_agent.items()]
        return "Presets: tuned values, applied automatically for their agent and env\n" + table(rows, "  ")
    heading = f"{TOPICS[topic]}="
    if topic in ("agents", "envs"):
        heading += (
            "  (an agent can train on any env whose kind of action it supports)" if topic == "agents" else ""
        )
        kinds = [choice["actions"] if topic == "agents" else [choice["actions"]] for choice in choices]
        rows = [
            (choice["name"], plainly(kind), choice["description"])
            for choice, kind in zip(choices, kinds, strict=True)
        ]
    else:
        rows = [(choice["name"], choice["description"]) for choice in choices]
    return f"{heading}\n{table(rows, '  ')}"


def _runs(settings: dict[str, Any], where: list[str]) -> Outcome:
    from rlrun.runs.find import all_runs, outputs_of
    from rlrun.runs.where import folders_where

    runs, every = [], all_runs(outputs_of(settings))
    for folder in folders_where(where, every):
        info = folder.info()
        score = (info.get("result") or {}).get("eval", {})
        runs.append(
            {
                "run_id": folder.run_id,
                "name": info["name"],
                "kind": "sweep" if folder.is_sweep else "job" if info["sweep"] else "run",
                "status": folder.status(),
                "started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(info["started"])),
                "steps": info.get("steps", 0),
                "return_mean": score.get("return_mean"),
                **{name: score[name] for name in ["estimated_value"] if name in score},
                "run_dir": str(folder.path),
            }
        )
    rows = [
        (
            run["run_id"] if "-" in run["run_id"] else run["run_id"][:8],
            run["started"],
            {"sweep": "sweep ", "job": "  "}.get(run["kind"], "") + run["name"],
            run["status"],
            "" if run["kind"] == "sweep" else f"{run['steps']:,}",
            "" if run["return_mean"] is None else number(run["return_mean"]),
            number(run["estimated_value"]) if "estimated_value" in run else "",
        )
        for run in runs
    ]
    text = table(
        [
            ("id", "started", "name", "status", "steps", "return", "estimate" * any(row[-1] for row in rows)),
            *rows,
        ]
    )
    if not every:
        text = f"No runs in {outputs_of(settings)} yet. Start one with `rlrun train`."
    elif not runs:
        text = f"No run has {' and '.join(where)}."
    return Outcome({"runs": runs}, text)
