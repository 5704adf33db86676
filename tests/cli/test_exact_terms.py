import pytest
from typer.testing import CliRunner

from tangled_search.cli.main import app
from tangled_search.studies.wording import CRITICAL_NOTE, REGRET_NOTE


def audit_output(agent, game):
    words = ["audit", agent, "--game", game, "--positions", "50"]
    return " ".join(CliRunner().invoke(app, words, catch_exceptions=False).stdout.split())


@pytest.mark.parametrize(
    ("game", "regret"), [("diamond", REGRET_NOTE), ("spcg:n=4", "regret is the winning probability that it gives up")]
)
def test_an_audit_explains_critical_and_regret(game, regret):
    output = audit_output("random", game)
    assert CRITICAL_NOTE in output
    assert regret in output


def test_an_audit_with_no_errors_says_nothing_of_regret():
    assert "regret" not in audit_output("perfect", "diamond")
