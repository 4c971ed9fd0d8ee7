"""Writes the figures into docs/results.md, between its marks. The text around them is written by hand."""

import json
import re
import statistics
from pathlib import Path
from typing import Any

from scipy import stats

from benchmarks.results.cases import words_for

FIGURES = Path(__file__).with_name("figures.json")
PAGE = Path(__file__).parents[2] / "docs" / "results.md"
# A preset stands in the first table that names its environment, or else in `games`.
TABLES = {
    "classic": ("cartpole", "acrobot", "mountaincar", "lunarlander", "pendulum", "gym"),
    "worlds": ("gridworld", "chain", "flipping_chain", "bridge", "mountaincar_sparse", "xor"),
    "players": ("tennis", "rideshare", "rideshare_queue", "rps", "simple_spread"),
    "memory": ("cartpole_no_velocity", "cue", "minigrid_memory"),
    "mujoco": ("mujoco",),
    "minatar": ("minatar",),
    "minigrid": ("minigrid",),
    "turns": ("tictactoe", "pettingzoo_tictactoe", "connect_four"),
}
PUBLISHED = {  # by preset, or else by environment; the page names the sources
    "flappybird": "23.7",
    "pong": "-15.96",
    "pixelcopter": "124.5",
    "dqn_cartpole": "500 @ 50k",
    "a2c_cartpole": "500 @ 500k",
    "ppo_cartpole": "500 @ 100k",
    "ppo_cartpole_no_velocity": "500 @ 100k",
    "dqn_acrobot": "-76.6 @ 100k",
    "a2c_acrobot": "-83.4 @ 500k",
    "ppo_acrobot": "-73.5 @ 1M",
    "dqn_mountaincar": "-100.8 @ 120k",
    "ppo_mountaincar": "-110.4 @ 1M",
    "dqn_lunarlander": "154 @ 100k",
    "ppo_lunarlander": "242 @ 1M",
    "ppo_pendulum": "-172 @ 100k",
    "ddpg_pendulum": "-152 @ 20k",
    "td3_pendulum": "-152 @ 20k",
    "sac_pendulum": "-157 @ 20k",
    "sac_gym_BipedalWalker": "298 @ 500k",
    "sac_gym_LunarLanderContinuous": "260 @ 500k",
    "sac_gym_MountainCarContinuous": "94.7 @ 50k",
    "ppo_gym_Ant-v5": "1,327; 3,258",
    "ppo_gym_HalfCheetah": "5,819; 5,784",
    "ppo_gym_Hopper": "2,410; 2,609",
    "ppo_gym_InvertedDoublePendulum": "none; 9,231",
    "ppo_gym_InvertedPendulum": "none; 1,000",
    "ppo_gym_Reacher": "none; -4.1",
    "ppo_gym_Swimmer": "282; 67",
    "ppo_gym_Walker2d": "3,479; 3,589",
    "sac_gym_HalfCheetah": "9,535; 12,139",
    "gym_MinAtar_Asterix": "17; 23",
    "gym_MinAtar_Breakout": "10; 50",
    "dqn_minatar": "10; 50",
    "ppo_minatar": "10; 50",
    "gym_MinAtar_Freeway": "50; 63",
    "gym_MinAtar_Seaquest": "20; 54",
    "gym_MinAtar_SpaceInvaders": "44; 145",
    "ppo_gym_MiniGrid-DoorKey-5x5": "0.964 @ 100k",
    "ppo_gym_MiniGrid-Empty-Random-5x5": "0.968 @ 100k",
    "ppo_gym_MiniGrid-KeyCorridorS3R1": "0.949 @ 500k",
    "ppo_gym_MiniGrid-Unlock": "0.963 @ 100k",
    "ppo_atari_small": "21.0 @ 10M",
    "qmix_rideshare": "-32.19",
    "greedy_rideshare": "-35.27",
}
SCORED = "| Preset | Score | 95% interval | Seeds | Each seed | Steps | CPU s | Random | Published |\n"
SCORED += "|---|--:|--:|---|---|--:|--:|--:|--:|"
MORE = "| Preset | Figure | Each seed |\n|---|---|---|"
BRIEF = "| Preset | Its budget | Steps a second |\n|---|--:|--:|"


def figures() -> dict[str, Any]:
    return json.loads(FIGURES.read_text(encoding="utf-8"))


def write(rows: dict[str, Any]) -> None:
    lines = (f"{json.dumps(preset)}: {json.dumps(rows[preset])}" for preset in sorted(rows))
    FIGURES.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    PAGE.write_text(render(rows), encoding="utf-8")


def render(rows: dict[str, Any]) -> str:
    tables: dict[str, list[str]] = {}
    envs = {preset: words_for(preset)[1].removeprefix("env=") for preset in rows}
    for preset in sorted(rows, key=lambda preset: (envs[preset], preset)):
        row, env = rows[preset], envs[preset]
        if "scores" in row:
            table = next((name for name, members in TABLES.items() if env in members), "games")
            tables.setdefault(table, [SCORED]).append(_scored(preset, env, row))
            for name, values in row.get("more", {}).items():
                line = (
                    f"| `{preset}` | {name.capitalize()} | {'; '.join(f'{value:,g}' for value in values)} |"
                )
                tables.setdefault(f"more_{table}", [MORE]).append(line)
        else:
            line = f"| `{preset}` | {_count(row['budget'])} | {row['steps_per_second']:,.0f} |"
            tables.setdefault("brief", [BRIEF]).append(line)

    def between_marks(found: re.Match[str]) -> str:
        return "\n".join([f"<!-- {found[1]} -->", "", *tables.get(found[1], ()), "", "<!-- end -->"])

    return re.sub(
        r"<!-- (\w+) -->.*?<!-- end -->", between_marks, PAGE.read_text(encoding="utf-8"), flags=re.S
    )


def interval(scores: list[float]) -> tuple[float, float]:
    reach = stats.t.ppf(0.975, len(scores) - 1) * statistics.stdev(scores) / len(scores) ** 0.5
    return statistics.mean(scores) - reach, statistics.mean(scores) + reach


def _scored(preset: str, env: str, row: dict[str, Any]) -> str:
    scores, solved = row["scores"], row.get("solved")
    cells = [
        f"`{preset}`",
        f"**{_number(statistics.mean(scores))}**",
        " to ".join(map(_number, interval(scores))) if len(scores) > 1 else "one seed",
        "-".join(dict.fromkeys(map(str, (row["seeds"][0], row["seeds"][-1])))),
        "; ".join(map(_number, scores))
        + (f" ({sum(solved)} solved)" if solved and any(row["steps"]) else ""),
        _count(statistics.median(row["steps"])),
        f"{statistics.median(row['seconds']):.0f}",
        _number(row["random"]),
        next((PUBLISHED[key] for key in (preset, preset.partition("_")[2], env) if key in PUBLISHED), ""),
    ]
    return f"| {' | '.join(cells)} |"


def _number(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3}f}"


def _count(steps: float) -> str:
    size, unit = (1e6, "M") if steps >= 1e6 else (1e3, "k") if steps >= 1e3 else (1, "")
    return f"{steps / size:.3g}{unit}"
