from tangled_search.arena.studies.train import TrainResult
from tangled_search.cli.show.context import percent_interval, show_footnotes, show_heading
from tangled_search.cli.terminal import say, show_table
from tangled_search.core.units import format_seconds


def show_training(result: TrainResult) -> None:
    show_heading(f"Training of {result.agent}, with rewards from {result.adjudicator}", result)
    calls = f", {result.costly_calls:,} costly calls" if result.costly_calls else ""
    say(
        f"{result.games:,} games, {result.evaluations:,} leaves{calls}, {format_seconds(result.seconds)} "
        f"({format_seconds(result.cpu_seconds)} of CPU time)"
    )
    if result.costly_answers:
        say(f"Of its {result.costly_answers:,} answers, paid for or stored, {result.overturned:,} changed a result.")
    if result.parent is not None:
        say(f"With its parent, {result.parent}, that is {format_seconds(result.total_cpu_seconds)} of CPU time.")
    if result.measures:
        show_table(
            ["games", "seconds", f"score against {result.opponent}", "errors in critical positions"],
            (
                [
                    f"{line['games']:,}",
                    f"{line['seconds']:.1f}",
                    f"{line['mean_score']:.3f}",
                    percent_interval(line["error_rate"], line["error_interval"]) if "error_rate" in line else "-",
                ]
                for line in result.measures
            ),
            left=(),
        )
    if result.kept:
        rows = ([each["model"], f"{each['games']:,}", f"{each['cpu_seconds']:,.1f}"] for each in result.kept)
        show_table(["kept checkpoint", "games", "CPU s"], rows)
    show_footnotes(result)
    if not result.finished:
        games, seconds = result.settings["games"], result.settings.get("cpu_seconds")
        length = f"{games:,} games" if seconds is None else f"{format_seconds(seconds)} of CPU time"
        say(f"Paused before its {length}. To go on, raise --seconds or leave it out.")
    say(f"Learning curves: {result.curves}")
    say(f"To play it, give the agent model={result.model}", "bold")
