"""Plays stored and exported policies as a user would: in a plain Gymnasium loop."""

import numpy as np
from gymnasium import spaces

import rlrun
from rlrun.envs.convert.nested import at, leaves, name_of, nested
from rlrun.training.evaluation import FINAL, episode_seeds


def loaded(loop, folder):
    loop.config.checkpoint(folder / "policy.safetensors", loop.clock.steps, loop.policy_state()).write()
    return rlrun.load_policy(folder / "policy.safetensors", allow_import=True)


def exported(loop, env, raw=False, mask=None):
    """The ONNX model, as a function that takes what a loaded policy does."""
    import onnxruntime

    from rlrun.export.model import export

    model = export(loop.agent.policy, loop.config, raw, mask)
    session, space = onnxruntime.InferenceSession(model.model.SerializeToString()), env.observation_space

    def act(obs, mask=None):
        if raw:
            inputs = {
                name_of(path) or "obs": np.array(at(obs, path), leaf.dtype) for path, leaf in leaves(space)
            }
        else:
            flat = obs if isinstance(space, spaces.Box) and space.shape else spaces.flatten(space, obs)
            inputs = {"obs": np.array(flat, model.description["obs"]["dtype"])}
        if "mask" in model.inputs:
            inputs["mask"] = np.array(mask, np.bool_)
        outputs = session.run(None, {name: values[None] for name, values in inputs.items()})
        members = zip(outputs, leaves(env.action_space), strict=True)
        return nested(
            env.action_space,
            (x[0] if isinstance(leaf, spaces.Discrete) else x[0, ...] for x, (_, leaf) in members),
        )

    return act


def returns_of(act, env, config):
    """On the episodes of the run's final score. A mask within the observation is not passed on."""
    returns = []
    for seed in episode_seeds(config, FINAL, config.run.eval.episodes)[0]:
        (obs, info), ended = env.reset(seed=seed), False
        returns.append(0.0)
        while not ended:
            by_method = env.has_wrapper_attr("action_masks")
            action = act(obs, mask=env.unwrapped.action_masks() if by_method else info.get("action_mask"))
            assert action in env.action_space
            obs, reward, *ends, info = env.step(action)
            returns[-1], ended = returns[-1] + np.asarray(reward).item(), any(ends)
    return returns
