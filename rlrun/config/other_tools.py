"""The keys of Stable-Baselines3, its Zoo and CleanRL, each with rlrun's name for it.

This one table gives both the advice for a mistyped key and the page "Coming from Stable-Baselines3".
"""

from collections.abc import Collection
from difflib import get_close_matches
from typing import NamedTuple

from rlrun.config.layers import is_within
from rlrun.errors import suggest


class Equivalent(NamedTuple):
    sb3: str  # the names in Stable-Baselines3 and its Zoo, separated by spaces
    cleanrl: str
    key: str  # rlrun's key, or empty if it has none
    note: str = ""  # where the meaning differs

    @property
    def names(self) -> list[str]:
        return [*self.sb3.split(), *self.cleanrl.split()]


ALL_ENVS = "rlrun counts the steps of all environments together, so multiply by the number of environments."
CALLBACK_STEPS = "Multiply a callback's value by the number of environments. The Zoo's value needs no change."

# Where two rows share a name, the first whose key the agent has is meant.
EQUIVALENTS = {
    "The run": [
        Equivalent("algo", "", "agent"),
        Equivalent("", "env_id", "env.id", "It goes with env=gym."),
        Equivalent("total_timesteps n_timesteps", "total_timesteps", "train.steps"),
        Equivalent("n_envs", "num_envs", "env.num_envs"),
        Equivalent("env_kwargs", "", "env.options"),
        Equivalent("env_wrapper", "", "env.wrappers"),
        Equivalent("frame_stack", "", "env.frame_stack"),
        Equivalent("vec_env_cls", "", "env.workers", "Give the number of processes."),
        Equivalent("seed", "seed", "seed"),
        Equivalent("device", "cuda", "device"),
        Equivalent("", "exp_name", "name"),
        Equivalent("eval_freq", "", "eval.every", CALLBACK_STEPS),
        Equivalent(
            "n_eval_episodes",
            "",
            "eval.episodes",
            "Evaluations during training take eval.selection_episodes.",
        ),
        Equivalent("save_freq", "", "checkpoint.every", CALLBACK_STEPS),
        Equivalent("callback", "", "callbacks"),
        Equivalent(
            "tensorboard_log", "track", "", "Every run is logged to MLflow. A callback can add TensorBoard."
        ),
        Equivalent("", "capture_video", "tracking.video_frames"),
    ],
    "Every agent": [
        Equivalent(
            "learning_rate",
            "learning_rate policy_lr q_lr",
            "agent.lr",
            "The actor and the critics share one rate, and schedule.lr scales it.",
        ),
        Equivalent("", "anneal_lr", "schedule.lr.shape", "Choose linear or constant."),
        Equivalent("gamma", "gamma", "agent.gamma"),
        Equivalent(
            "batch_size",
            "minibatch_size",
            "agent.batch_size",
            "In CleanRL's PPO, batch_size is the whole rollout, which is agent.update_every.",
        ),
        Equivalent("max_grad_norm", "max_grad_norm", "agent.max_grad_norm"),
        Equivalent("optimizer_class use_rms_prop", "", "agent.optimiser", "Choose adam, rmsprop or sgd."),
        Equivalent("rms_prop_eps", "", "agent.optimiser_eps"),
        Equivalent(
            "normalize norm_obs",
            "",
            "agent.normalise_obs",
            "For the Zoo's normalize, add agent.normalise_reward=true.",
        ),
        Equivalent("norm_reward", "", "agent.normalise_reward"),
        Equivalent("policy", "", "network", "It follows from the observation. For memory, choose lstm."),
        Equivalent(
            "net_arch policy_kwargs", "", "network.hidden", "The actor and the critics share the widths."
        ),
        Equivalent("activation_fn", "", "network.activation"),
        Equivalent("features_extractor_class", "", "network._target_", "Your module is the whole network."),
        Equivalent("lstm_hidden_size", "", "network.memory.size"),
        Equivalent(
            "use_sde sde_sample_freq", "", "", "For SAC and TD3, agent.noise=ou gives noise that drifts."
        ),
    ],
    "DQN, SAC, TD3 and DDPG": [
        Equivalent("buffer_size", "buffer_size", "agent.replay.capacity"),
        Equivalent("learning_starts", "learning_starts", "agent.warmup_steps"),
        Equivalent("train_freq", "train_frequency", "agent.update_every", ALL_ENVS),
        Equivalent(
            "gradient_steps", "", "agent.gradient_steps", "For -1, give the value of agent.update_every."
        ),
        Equivalent("n_steps", "n_step", "agent.n_step"),
        Equivalent(
            "tau", "tau", "agent.tau", "It applies at every update. DQN's tau=1 is agent.target_update=hard."
        ),
        Equivalent(
            "target_update_interval",
            "target_network_frequency",
            "agent.target_every",
            "Only DQN has it, with agent.target_update=hard.",
        ),
        Equivalent("exploration_initial_eps", "start_e", "schedule.epsilon.start"),
        Equivalent("exploration_final_eps", "end_e", "schedule.epsilon.end"),
        Equivalent("exploration_fraction", "exploration_fraction", "schedule.epsilon.length"),
        Equivalent("", "n_atoms", "agent.atoms", "It goes with agent.distributional=true."),
        Equivalent(
            "",
            "prioritized_replay_alpha",
            "agent.replay.alpha",
            "It goes with agent.replay.prioritised=true.",
        ),
        Equivalent("", "prioritized_replay_beta", "agent.replay.beta"),
        Equivalent(
            "ent_coef", "alpha", "agent.temperature", "For a fixed value, add agent.learn_temperature=false."
        ),
        Equivalent("", "autotune", "agent.learn_temperature"),
        Equivalent(
            "target_entropy",
            "",
            "agent.target_entropy",
            "For auto, give minus the number of action dimensions.",
        ),
        Equivalent("n_critics", "", "agent.critics", "For one critic, add `agent.twin_critics=false`."),
        Equivalent("n_quantiles", "", "agent.quantiles"),
        Equivalent("top_quantiles_to_drop_per_net", "", "agent.dropped_quantiles"),
        Equivalent(
            "n_sampled_goal", "", "agent.replay.hindsight", "Give the share n / (n + 1). It turns itself on."
        ),
        Equivalent("action_noise noise_type", "", "agent.noise"),
        Equivalent("noise_std", "exploration_noise", "agent.noise_sigma"),
        Equivalent("policy_delay", "policy_frequency", "agent.actor_delay"),
        Equivalent("target_policy_noise", "policy_noise", "agent.target_noise"),
        Equivalent("target_noise_clip", "noise_clip", "agent.target_noise_clip"),
    ],
    "PPO, A2C and PQN": [
        Equivalent("n_steps", "num_steps", "agent.update_every", ALL_ENVS),
        Equivalent("n_epochs", "update_epochs", "agent.epochs"),
        Equivalent(
            "", "num_minibatches", "agent.batch_size", "Give agent.update_every divided by that number."
        ),
        Equivalent("gae_lambda", "gae_lambda q_lambda", "agent.gae_lambda"),
        Equivalent("clip_range", "clip_coef", "schedule.clip.start"),
        Equivalent("ent_coef", "ent_coef", "agent.entropy_weight"),
        Equivalent(
            "vf_coef", "vf_coef", "agent.value_weight", "CleanRL halves the value loss, so halve its vf_coef."
        ),
        Equivalent("normalize_advantage", "norm_adv", "agent.normalise_advantage"),
        Equivalent("log_std_init", "", "agent.log_std"),
        Equivalent("share_features_extractor", "", "agent.shared_network"),
        Equivalent("clip_range_vf", "clip_vloss", "", "The value loss is never clipped."),
        Equivalent(
            "target_kl", "target_kl", "", "Every epoch is run. The metric train/kl shows the divergence."
        ),
        Equivalent("ortho_init", "", "", "The actor and the critic always start orthogonal."),
    ],
}


def suggest_key(key: str, known: Collection[str], otherwise: str = "") -> str:
    """Advice for an unknown key: rlrun's name for it if another tool has it, or else the nearest key."""
    section, _, name = key.rpartition(".")
    if section.startswith(("env.options", "tracking.tags", "tags", "explore")):  # these names are users' own
        return suggest(key, known, otherwise)
    is_agents = is_within(section, "agent")
    # Under one of our other sections, a name that is nearly one of its keys is more likely a slip.
    is_slip = (
        section
        and not is_agents
        and get_close_matches(name, [each.rpartition(".")[2] for each in known], cutoff=0.7)
    )
    advice = "" if is_slip else translation(name, known if is_agents else ())
    return advice or suggest(key, known, otherwise)


def translation(name: str, agent_keys: Collection[str] = ()) -> str:
    """Advice on what to type for another tool's key, or "" if no tool has it.

    If the name has several meanings, `agent_keys` choose among them.
    """
    rows = [(title, row) for title, rows in EQUIVALENTS.items() for row in rows if name in row.names]
    fitting = [each for each in rows if any(is_within(each[1].key, key) for key in agent_keys)]
    if agent_keys and rows and not fitting and all(row.key.startswith("agent.") for _, row in rows):
        keys = " or ".join(row.key for _, row in rows)
        return (
            "Only other agents have it."
            if keys == f"agent.{name}"
            else f"rlrun calls it {keys}, which cannot be set here either."
        )
    rows = fitting[:1] or rows
    return " ".join(_advice(row, f"For {title}, " if len(rows) > 1 else "") for title, row in rows)


def _advice(row: Equivalent, opening: str) -> str:
    name = f"rlrun calls it {row.key}." if row.key else "rlrun has no such key."
    return f"{opening}{name} {row.note}".strip()
