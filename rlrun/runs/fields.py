"""The fields that a run's text files must have, so that the error for a damaged file names the field."""

from typing import Annotated, Any, NotRequired

from pydantic import Discriminator, Field, Tag, ValidationError
from typing_extensions import TypedDict

from rlrun.config.parsing import adapter
from rlrun.scores import is_estimate


class Score(TypedDict):
    return_mean: float
    return_std: float
    episodes: int
    capped: int
    metrics: dict[str, Any]


class Estimate(TypedDict):
    """What env=none has in place of a score. Without rewards, it has no values."""

    episodes: int
    steps: int
    unseen: bool  # whether the policy's own run held these episodes out
    action_error: float
    stray: float
    estimated_value: NotRequired[float]
    logged_value: NotRequired[float]


ScoreResult = Annotated[Score, Tag("ScoreResult")]
EstimateResult = Annotated[Estimate, Tag("EstimateResult")]


def _kind_of(evaluation: Any) -> str:
    return "EstimateResult" if is_estimate(evaluation) else "ScoreResult"


class Finding(TypedDict):
    kind: str
    message: str
    advice: str
    overrides: list[str]


class RunResult(TypedDict):
    steps: int
    episodes: int
    best_step: int
    train_seconds: float
    steps_per_second: float
    seconds: dict[str, float]
    eval: Annotated[ScoreResult | EstimateResult, Discriminator(_kind_of)]
    random_return: NotRequired[float | None]
    random_episodes: NotRequired[int]
    findings: NotRequired[list[Finding]]


class Winner(TypedDict):
    folder: str
    command: str
    preset: str
    setting: list[str]
    score: float
    scores: list[float | None]
    held_out: bool


class SweepResult(TypedDict):
    objective: str
    best: Winner | None
    best_by_environment: NotRequired[dict[str, Winner]]
    members: NotRequired[list[dict[str, Any]]]
    findings: NotRequired[list[Finding]]


class Kept(TypedDict):
    path: str
    name: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Task(TypedDict):
    last_level: dict[str, Any]
    pure_wrappers: list[str]
    marks: dict[str, str]
    masks: NotRequired[bool]


class Given(TypedDict):
    env: NotRequired[str]
    callbacks: NotRequired[list[str]]


class Info(TypedDict):
    """The fields of run.json."""

    format: Annotated[int, Field(ge=1)]
    name: str
    started: Annotated[float, Field(ge=0, le=10**10)]
    status: str
    tracking_uri: str | None
    sweep: str | None
    tags: dict[str, str]
    versions: dict[str, str]
    git: dict[str, str]
    steps: NotRequired[int]
    result: NotRequired[RunResult | SweepResult | None]
    error: NotRequired[str | None]
    overrides: NotRequired[list[str]]
    command: NotRequired[list[str]]
    resumed_with: NotRequired[list[str]]
    callbacks: NotRequired[list[str]]
    callbacks_until: NotRequired[int]
    kept: NotRequired[dict[str, Kept]]
    task: NotRequired[Task]
    given: NotRequired[Given]
    examination: NotRequired[dict[str, Any]]
    data: NotRequired[dict[str, Any]]
    allows_faults: NotRequired[bool]


class Tracking(TypedDict):
    experiment: str
    note: NotRequired[str | None]
    tags: NotRequired[dict[str, Any]]


class StoredConfig(TypedDict):
    """The fields of config.yaml. A sweep's has few sections, and a run's is checked in full before use."""

    name: str
    tracking: Tracking
    output_dir: NotRequired[str]
    env: NotRequired[dict[str, Any]]
    agent: NotRequired[dict[str, Any]]
    network: NotRequired[dict[str, Any]]
    train: NotRequired[dict[str, Any]]
    eval: NotRequired[dict[str, Any]]


class Link(TypedDict):
    """The fields of mlflow.json."""

    run_id: str
    experiment_id: str


def is_tie(findings: list[dict[str, Any]], environment: str) -> bool:
    """Whether all of a sweep's settings tie in this environment. The first is then used as the winner."""
    return any(
        each["kind"] == "all_tie" and each.get("environment", environment) == environment for each in findings
    )


def require(schema: type, values: Any) -> None:
    try:
        adapter(schema).validate_python(values, strict=True)
    except ValidationError as error:
        # A result is either a run's or a sweep's. Report the schema with fewer errors, which is the closer
        # fit.
        problems = error.errors()
        problem = min(problems, key=lambda one: sum(each["loc"][:2] == one["loc"][:2] for each in problems))
        field = ".".join(str(part) for part in problem["loc"] if not str(part).endswith("Result"))
        reason = "is missing" if problem["type"] == "missing" else problem["msg"].removeprefix("Input ")
        raise ValueError(f"{field[:100] or 'it'} {reason}.") from None
