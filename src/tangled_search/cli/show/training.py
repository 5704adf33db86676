"""A training run in the terminal."""

from tangled_search.cli.show.context import show_footnotes, show_heading, show_verdict
from tangled_search.cli.show.terms import CRITICAL_NOTE
from tangled_search.cli.terminal import say, show_table
from tangled_search.core.units import counted, format_seconds
from tangled_search.stats.estimates import PERCENT
from tangled_search.stats.verdicts import UNCERTAIN_RATES, has_uncertain_errors
from tangled_search.studies.train_result import TrainResult
from tangled_search.studies.training_verdict import errors_in_table, measured_score, training_verdict, work_in_words


def show_training(result: TrainResult) -> None:
    show_heading(f"Training of {result.agent}, with rewards from {result.adjudicator}", result)
    work = work_in_words(vars(result), "game")
    say(f"{work}, {format_seconds(result.seconds)} ({format_seconds(result.cpu_seconds)} of CPU time)")
    if result.costly_answers:
        answers = counted(result.costly_answers, "costly answer")
        say(f"The training used {answers}, paid for or stored, of which {result.overturned:,} changed a result.")
    if result.parent is not None:
        total = format_seconds(result.total_cpu_seconds)
        say(f"Together with its parent, {result.parent}, the model cost {total} of CPU time.")
    if result.measures:
        _show_measures(result)
    if result.kept:
        rows = ([each["model"], f"{each['games']:,}", f"{each['cpu_seconds']:,.1f}"] for each in result.kept)
        show_table(["kept checkpoint", "games", "CPU s"], rows)
    show_footnotes(result)
    if not result.finished:
        games, seconds = result.settings["games"], result.settings.get("cpu_seconds")
        length = counted(games, "game") if seconds is None else f"{format_seconds(seconds)} of CPU time"
        say(f"Paused before its {length}. To go on, raise --seconds or leave it out.")
    say(f"Learning curves: {result.curves}")
    show_verdict(training_verdict(result.measures, result.opponent))
    say(f"To play it, give the agent model={result.model}", "bold")


def _show_measures(result: TrainResult) -> None:
    audited = any("error_rate" in measure for measure in result.measures)
    headings = ["games", "seconds", f"mean score against {result.opponent}", "errors in critical positions"]
    rows = [
        [
            f"{measure['games']:,}",
            f"{measure['seconds']:.1f}",
            measured_score(measure).in_table(PERCENT),
            errors_in_table(measure),
        ]
        for measure in result.measures
    ]
    columns = slice(None if audited else -1)
    show_table(headings[columns], (row[columns] for row in rows), left=())
    say("Brackets hold 95% intervals." + f" {CRITICAL_NOTE}" * audited, "dim")
    if has_uncertain_errors(result.measures):
        say(UNCERTAIN_RATES, "yellow")
