"""Rollouts against Gymnasium, and against Python running the same text."""

import math
import pickle
import random as python_random

import numpy as np
import pytest

import fascicle

GYMNASIUM = {
    "cartpole": "CartPole-v1",
    "acrobot": "Acrobot-v1",
    "pendulum": "Pendulum-v1",
    "mountain-car": "MountainCarContinuous-v0",
}


def policies(world, instances=1, hidden=16, **options):
    sizes = [world.observations, hidden, len(world.action_names)]
    network = fascicle.mlp(sizes, activation="tanh", output_activation="linear")
    return fascicle.Batch(network, instances, device="cpu", **options)


def gymnasium_action(outputs):
    return outputs if len(outputs) == 1 else int(outputs.argmax())


@pytest.mark.parametrize("name", GYMNASIUM)
def test_each_step_matches_gymnasium(name, random):
    outside = pytest.importorskip("gymnasium").make(GYMNASIUM[name])
    world = fascicle.Environment(name)
    assert world.steps == outside.spec.max_episode_steps
    outside, states = outside.unwrapped, len(world.state_names)
    batch = policies(world, 12)
    batch.parameters = random.normal(0, 30 if name == "mountain-car" else 2, batch.parameters.shape)
    result = batch.rollout(world, 1, trajectories=True)
    if name != "pendulum":
        assert result.lengths.min() < world.steps
    for i, (rows, length) in enumerate(zip(result.trajectories[:, 0], result.lengths[:, 0])):
        outside.reset(seed=1)
        policy = fascicle.Batch(batch.network, parameters=batch.parameters_of(i), device="cpu")
        following = np.vstack([rows[1:length, :states], result.final_states[i]])
        for step in [*range(0, length - 1, 3), length - 1]:
            outside.state = rows[step, :states].astype(float)
            seen, reward, ended, *_ = outside.step(gymnasium_action(rows[step, states:-1]))
            np.testing.assert_allclose(following[step], outside.state, rtol=2e-5, atol=2e-5)
            assert rows[step, -1] == pytest.approx(reward, rel=1e-4, abs=1e-4)
            assert ended == (step == length - 1) or step == world.steps - 1
            if step < length - 1:
                np.testing.assert_allclose(rows[step + 1, states:-1], policy.run(seen).ravel(), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("name", fascicle.environments())
def test_starts_are_distributed_as_in_python(name):
    world, names = fascicle.Environment(name), {}
    exec(world.text, names)  # noqa: S102
    python_random.seed(1)
    expected = np.array([names["reset"]() for _ in range(4000)])
    rows = policies(world, 2).rollout(world, 4000, steps=1, trajectories=True).trajectories
    starts = rows[:, :, 0, : len(world.state_names)]
    assert (starts[0] == starts[1]).all()
    deciles = np.linspace(0.1, 0.9, 9)
    assert (abs(np.quantile(starts[0], deciles, 0) - np.quantile(expected, deciles, 0)) <= 0.15 * expected.std(0)).all()


def random_world(draw):
    """Its terms are bounded and smooth, and it branches only on its clock, so that rounding cannot grow."""
    state, actions = [f"s{i}" for i in range(draw.randint(1, 5))], [f"a{i}" for i in range(draw.randint(1, 3))]

    def term(names, depth=3):
        if depth == 0:
            return draw.choice([*names, f"{draw.uniform(-1, 1):.2f}", "gain"])
        forms = [
            "sin({} + {})",
            "({} - {}) / 2",
            "tanh({} * {})",
            "min({}, {})",
            "mix({}, {})",
            "clip({}, -1, abs({}))",
        ]
        forms += ["({} if clock % 3 == 1 else {})", "atan2({}, 2 + cos({}))", "sigmoid({}) * cos({})"]
        return draw.choice(forms).format(term(names, depth - 1), term(names, draw.randrange(depth)))

    moved = ", ".join(draw.choice([draw.choice(state), f"0.5 * {term(state + actions)}"]) for _ in state)
    return f"""
from math import atan2, cos, sin
from fascicle.functions import clip, sigmoid, tanh
steps = {draw.randint(1, 30)}
gain = 0.3
def mix(a, b):
    for i in range(2):
        a, b = b, (a + b) / 2
    return b
def reset():
    return {"0, " * len(state)}0
def observe({", ".join(state)}, clock):
    return {", ".join(term(state, draw.randrange(3)) for _ in range(draw.randint(1, 4)))},
def step({", ".join(state)}, clock, {", ".join(actions)}):
    if clock > 20:
        return {", ".join(reversed(state))}, clock, 5, True
    {", ".join(state)} = {moved}
    return {", ".join(state)}, clock + 1, {term(state + actions)}, False
"""


@pytest.mark.parametrize("seed", range(30))
def test_a_random_world_matches_python(seed, random):
    text, names = random_world(python_random.Random(seed)), {}
    exec(text.replace("gain = 0.3", "gain = -0.7"), names)  # noqa: S102
    world = fascicle.Environment(text, gain=-0.7)
    batch = policies(world, [1, 3, 16][seed % 3], hidden=4)
    starts = random.uniform(-1, 1, ([1, 9][seed % 2], len(world.state_names))).astype(np.float32)
    starts[:, -1] = random.integers(0, 20, len(starts))
    result = batch.rollout(world, starts=starts)
    weights = batch.network.views(batch.parameters[-1].astype(float))
    for episode, state in enumerate(starts.tolist()):
        total, length, ended = 0, 0, False
        while length < world.steps and not ended:
            hidden = np.tanh(weights["input->hidden"] @ names["observe"](*state) + weights["hidden.bias"])
            *state, reward, ended = names["step"](
                *state, *(weights["hidden->output"] @ hidden + weights["output.bias"])
            )
            total, length = total + reward, length + 1
        assert result.lengths[-1, episode] == length
        assert result.returns[-1, episode] == pytest.approx(total, abs=2e-4)
        np.testing.assert_allclose(result.final_states[-1, episode], state, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "solved"), [("cartpole", 475), ("acrobot", -100), ("pendulum", -200), ("mountain-car", 90)]
)
def test_an_evolved_policy_solves_the_task_in_gymnasium(name, solved, tmp_path):
    gymnasium = pytest.importorskip("gymnasium")
    batch = policies(fascicle.Environment(name), 256)
    assert fascicle.evolve(batch, name, goal=solved + 0.04 * abs(solved) + 10 * (solved < 0)).stopped == "goal"
    batch.save(tmp_path / "policy.json")
    policy = fascicle.load(tmp_path / "policy.json", device="cpu")
    outside, total, episodes = gymnasium.make(GYMNASIUM[name]), 0, 40
    for episode in range(episodes):
        (seen, _), done = outside.reset(seed=episode), False
        while not done:
            seen, reward, *ends, _ = outside.step(gymnasium_action(policy.run(seen).ravel()))
            total, done = total + reward, any(ends)
    assert total / episodes >= solved


def test_a_file_as_windows_saves_it_and_a_pickle_give_the_same_world(tmp_path):
    world = fascicle.Environment("pendulum", max_torque=1)
    (tmp_path / "world.py").write_bytes(world.text.replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig"))
    batch = policies(world)
    expected = batch.rollout(world, 3).returns
    for same in fascicle.Environment(tmp_path / "world.py", max_torque=1), pickle.loads(pickle.dumps(world)):
        assert (batch.rollout(same, 3).returns == expected).all()
    assert (batch.rollout(world, 3, seed=2).returns != expected).all()


def test_a_step_takes_an_axis_of_episodes(random):
    batch = fascicle.Batch(fascicle.gru([2, 3, 1]), 5, episodes=4, device="cpu")
    flat = fascicle.Batch(batch.network, 20, parameters=batch.parameters.repeat(4, 0), device="cpu")
    for inputs in random.normal(size=(4, 5, 4, 2)):
        np.testing.assert_allclose(batch.step(inputs).ravel(), flat.step(inputs.reshape(20, 2)).ravel(), atol=1e-6)
        batch.reset(inputs[..., 0] > 0)
        flat.reset(inputs[..., 0].ravel() > 0)
    assert (pickle.loads(pickle.dumps(batch)).step(inputs) == batch.step(inputs)).all()
    with pytest.raises(fascicle.Error, match="use step"):
        batch.run(inputs)


def test_mean_return_is_that_of_the_saved_network():
    batch = policies(fascicle.Environment("pendulum"), 64)
    result = fascicle.evolve(batch, "pendulum", generations=20, test_episodes=2000)
    returns = batch.rollout("pendulum", 2000, seed=9).returns[batch.best]
    assert abs(result.mean_return - returns.mean()) < 5 * returns.std() * math.sqrt(2 / 2000)
    assert result.steps == 20 * 64 * 8 * 200
