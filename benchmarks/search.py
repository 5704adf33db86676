"""Time UCT and AlphaZero's self-play beside snowdrop's, on Moser, on one core.

    pip install --no-deps -r benchmarks/requirements.txt
    python benchmarks/search.py

Snowdrop's agents read our table of results, so only their search is timed. Both sides play whole games from the
empty board at 100 simulations a move. Kernels are compiled before anything is timed.
"""

import cProfile
import pstats
import time
from importlib.resources import files

import numpy as np
import torch
from rich.console import Console
from rich.table import Table
from snowdrop_tangled_alphazero import TangledGame
from snowdrop_tangled_alphazero.neural_net.AlphaZeroNet import AlphaZeroNet
from snowdrop_tangled_alphazero.utilities.parallel import execute_episode
from snowdrop_tangled_game_engine import Game
from snowdrop_tangled_special_agents import MCTSAgent

from tangled_search.agents.registry import make_agent
from tangled_search.core.compiled import kernels
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.learning.self_play import CURRENT, SelfPlay

SIMULATIONS = 100
GAME = make_game("moser")
BOARD = GAME.board
REFEREE = make_referee(GAME)


class TableAdjudicator:
    """Looks a board up in our table of results, through the interface that snowdrop's agents expect."""

    def __init__(self):
        names = np.array(["blue", "draw", "red"])
        self._winners = names[GAME.results(REFEREE.rules.table) + 1].tolist()

    def adjudicate(self, game_state):
        return {
            "winner": self._winners[sum((edge[2] - 1) * 3**index for index, edge in enumerate(game_state["edges"]))]
        }


def simulations_per_second(play, games):
    """Time `play(games)`, after one game to warm it up."""
    play(1)
    start = time.process_time()
    play(games)
    return games * len(BOARD.edges) * SIMULATIONS / (time.process_time() - start)


def their_mcts():
    adjudicator = TableAdjudicator()
    agents = [MCTSAgent(name, mcts_rollouts=SIMULATIONS, rollout_adjudicator=adjudicator) for name in GAME.seats]

    def play(games):
        for _ in range(games):
            game = Game()
            game.create_game(BOARD.vertices, list(BOARD.edges), *GAME.seats, BOARD.snowdrop_id, (BOARD.red, BOARD.blue))
            while not game.is_game_over():
                agent = agents[game.turn_count % 2]
                game.make_move(agent.id, *agent.make_move(game))

    return simulations_per_second(play, 2)


def our_mcts():
    agent = make_agent(f"mcts:budget={SIMULATIONS}", REFEREE)

    def play(games):
        for first in range(0, games, 100):  # In batches of the size that a duel uses.
            seeds = np.arange(first, min(first + 100, games), dtype=np.uint64)
            states = GAME.starts(len(seeds))
            for _ in BOARD.edges:
                states = GAME.play(states, agent.decide(states, seeds).moves)

    return simulations_per_second(play, 20_000)


def their_game():
    return TangledGame({"graph_number": BOARD.snowdrop_id, "rollout_adjudicator": TableAdjudicator()}, True)


def released_network():
    """The network that snowdrop releases for this board."""
    game = their_game()
    network = AlphaZeroNet(game.getBoardSize(), game.getActionSize(), BOARD.snowdrop_id)
    weights = files("snowdrop_tangled_special_agents") / "data" / f"alphazero_nn_graph_{BOARD.snowdrop_id}.pth"
    network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True)["model_state_dict"])
    return network.eval()


def their_self_play():
    game, network = their_game(), released_network()
    settings = {"numMCTSSimsSelf": SIMULATIONS, "cpuct": 1.0, "tempThreshold": 15}
    return simulations_per_second(lambda games: [execute_episode(game, network, settings) for _ in range(games)], 10)


def our_self_play(network):
    """Self-play is timed after a little training, so that its searches are as deep as with a trained network."""
    training = make_agent(f"alphazero:network={network},device=cpu,train.budget={SIMULATIONS}", REFEREE).training()
    size, rng = training.settings.parallel_games, np.random.default_rng(0)
    for _ in range(20):
        training.next_round(0.0)
    networks = {CURRENT: training.state.network.evaluator(padded=False)}
    worth_caching = training.state.architecture.worth_caching

    def play(games):
        for first in range(0, games, size):
            starts = GAME.starts(min(size, games - first))
            training.learner.self_play(SelfPlay(REFEREE, starts, rng, networks, worth_caching=worth_caching))

    return simulations_per_second(play, 16 * size), compiled_share(lambda: play(4 * size))


def compiled_share(work):
    """The share of `work`'s time spent in kernels and Torch's layers. NumPy and the profiler count as Python."""
    with cProfile.Profile() as profile:
        work()
    functions = pstats.Stats(profile).stats
    compiled = sum(
        own
        for (file, _, name), (_, _, own, _, callers) in functions.items()
        # A built-in function has no file. Numba reports a kernel under the name of its Python source.
        if ("torch._C" in name if file == "~" else any(caller[0] == kernels.__file__ for caller in callers))
    )
    return compiled / sum(own for _, _, own, _, _ in functions.values())


if __name__ == "__main__":
    torch.set_num_threads(1)
    table = Table("Simulations per CPU second", "snowdrop", "Ours", "Ratio", "In kernels and network", box=None)
    self_play = their_self_play()
    for work, theirs, (ours, share) in [
        ("mcts", their_mcts(), (our_mcts(), None)),
        *((f"alphazero self-play, {network}", self_play, our_self_play(network)) for network in ("patterns", "mlp")),
    ]:
        table.add_row(work, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:,.0f}x", share and f"{share:.0%}")
    Console(width=120).print(table)
