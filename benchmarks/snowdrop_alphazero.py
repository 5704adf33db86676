"""Duel snowdrop's released AlphaZero on Moser, at 100 simulations a move each.

    pip install --no-deps -r benchmarks/requirements.txt
    python benchmarks/snowdrop_alphazero.py [AGENT]

Our agent trains for two minutes on one core. Snowdrop's agent is its released class with its released weights. Both
read the judge's table for finished boards. Only snowdrop's keeps its tree from move to move within a game.
"""

import sys
import tempfile
from unittest.mock import patch

import torch
from search import BOARD, SIMULATIONS, TableAdjudicator, released_network
from snowdrop_tangled_game_engine import GameAgentBase
from snowdrop_tangled_special_agents.agents import alphazero_agent

import tangled_search as ts

SECONDS, GAMES = 120, 1000


class Released(GameAgentBase):
    """One instance plays every game of a duel, so this gives each game a released agent of its own."""

    def __init__(self, player_id="snowdrop"):
        super().__init__(player_id)
        self._network, self._adjudicator = released_network(), TableAdjudicator()
        self._waiting = {}  # Each game's agent, keyed by the board's colours after that agent's last move.

    def make_move(self, game):
        colours = [edge[2] for edge in game.get_game_state()["edges"]]
        before = ((*colours[:edge], 0, *colours[edge + 1 :]) for edge, colour in enumerate(colours) if colour)
        agent = next((self._waiting.pop(left) for left in before if left in self._waiting), None) or self._new_agent()
        move = agent.make_move(game)
        colours[move[1]] = move[2]
        if colours.count(0) > 1:
            self._waiting[tuple(colours)] = agent
        return move

    def _new_agent(self):
        # Snowdrop's own loader would unpickle the file without restrictions.
        with patch.object(alphazero_agent, "load_model_and_optimizer", return_value=self._network):
            return alphazero_agent.AlphaZeroAgent(
                self.id,
                mcts_rollouts=SIMULATIONS,
                graph_number=BOARD.snowdrop_id,
                rollout_adjudicator=self._adjudicator,
                neural_net_dir_path="",
                neural_net_file_name="",
            )


def main(learner="descent"):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        run = ts.train(f"{learner}:train.lag=0", game="moser", seconds=SECONDS, measures=0, out=folder, workers=1)
        ours = {"name": learner, "model": run.model, "budget": SIMULATIONS, "label": learner}
        result = ts.duel(ours, Released(), game="moser", games=GAMES, positions=0, workers=1)
    print(f"{learner}: {result.wins} wins, {result.draws} draws, {result.losses} losses")
    print(f"Elo {result.lead.in_table()}")
    for agent in result.agents:
        print(f"{agent.label}: {1000 * agent.cpu_seconds / agent.moves:.3g} CPU ms a move")


if __name__ == "__main__":
    with ts.show_progress():
        main(*sys.argv[1:])
