"""Simulations a second on one core, in AlphaZero's self-play on Othello: ours, and mctx's with pgx's rules.

Both sides play whole games in step with Gumbel search, and have one hidden layer of the same width. Our default search,
PUCT, is timed too. All are held to one core and take turns.
Compiling is left out, and so are the simulations that mctx spends on games that have ended.
Run: python benchmarks/self_play_against_mctx.py
"""

import os
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pgx

from tangled_search.agents.registry import make_agent
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.learning.blocks import SelfPlayBlock

GAMES, SIMULATIONS, WIDTH, CANDIDATES = 256, 32, 128, 16
ROUNDS = 3


def ours(search: str, network: str) -> Callable[[int], int]:
    keys = f"train.budget={SIMULATIONS},train.candidates={CANDIDATES},train.random_openings=0"
    spec = f"alphazero:search={search},network={network},network.width={WIDTH},network.depth=1,{keys}"
    training = make_agent(spec, Referee(make_game("othello"))).training()
    networks = training.learner.begin_round(training.state)
    return lambda number: training.player.play(SelfPlayBlock(number * GAMES, GAMES, False, networks)).leaves


def theirs() -> Callable[[int], int]:
    game, rng = pgx.make("othello"), np.random.default_rng(0)
    first, last = (jnp.float32(rng.normal(0, 0.1, shape)) for shape in ((128, WIDTH), (WIDTH, 1 + game.num_actions)))

    def estimate(states):
        outputs = jax.nn.relu(states.observation.reshape(GAMES, -1) @ first) @ last
        return jnp.where(states.legal_action_mask, outputs[:, 1:], -1e9), jnp.tanh(outputs[:, 0])

    def expand(_, key, moves, states):
        after = jax.vmap(game.step)(states, moves)
        logits, values = estimate(after)
        rewards, going = after.rewards[jnp.arange(GAMES), states.current_player], ~after.terminated
        return mctx.RecurrentFnOutput(
            reward=rewards, discount=-1.0 * going, prior_logits=logits, value=values * going
        ), after

    @jax.jit
    def move(key, states):
        logits, values = estimate(states)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        found = mctx.gumbel_muzero_policy(
            (), key, root, expand, SIMULATIONS, ~states.legal_action_mask, max_num_considered_actions=CANDIDATES
        )
        return jax.vmap(game.step)(states, found.action), found.action_weights

    start = jax.jit(jax.vmap(game.init))

    def play(number: int) -> int:
        key, simulations = jax.random.PRNGKey(number), 0
        states = start(jax.random.split(key, GAMES))
        while going := int((~states.terminated).sum()):
            simulations += going * SIMULATIONS
            states, _ = move(jax.random.fold_in(key, simulations), states)
        return simulations

    return play


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Before JAX starts its threads, on first use.
    board = "sparse,network.inputs=board"  # The same inputs as theirs.
    kinds = [("gumbel", board), ("gumbel", "sparse"), ("gumbel", "mlp"), ("puct", board), ("puct", "sparse")]
    players = {"mctx with pgx": theirs()} | {f"ours, {', '.join(kind)}": ours(*kind) for kind in kinds}
    totals = {name: np.zeros(2) for name in players}
    for number in range(ROUNDS + 1):
        for name, play in players.items():
            start = time.process_time()
            simulations = play(number)
            if number:  # The first round compiles.
                totals[name] += simulations, time.process_time() - start
    rates = {name: simulations / seconds for name, (simulations, seconds) in totals.items()}
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} simulations a second, {rate / rates['mctx with pgx']:.1f} times mctx's")


if __name__ == "__main__":
    main()
