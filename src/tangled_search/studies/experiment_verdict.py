"""The headline of an experiment."""

from typing import Any

from tangled_search.core.units import counted
from tangled_search.stats.estimates import PERCENT, Estimate
from tangled_search.stats.verdicts import UNCERTAIN_RATES, has_uncertain_errors

Json = dict[str, Any]
_COMPARISONS_NAMED = 3


def experiment_verdict(result: Json) -> str:
    """From the result's JSON. Comparisons count first, then the pool, the first opponent, and last the audits."""
    cells = result["cells"]
    if result["comparisons"]:
        verdict = _head_to_head(result["comparisons"])
    elif result["pool"]:
        verdict = result["pool"]["verdict"]
    elif cells[0]["matches"]:
        matches = [cell["matches"][0] for cell in cells]
        scores = {match["agent"]: Estimate.score_in(match) for match in matches}
        verdict = _best_cell(scores, f"mean score against {matches[0]['opponent']}", "highest")
    else:
        rates = {cell["label"]: Estimate.error_rate_in(cell["audit"]) for cell in cells}
        verdict = _best_cell(rates, "error rate in critical positions", "lowest")
        if has_uncertain_errors(cell["audit"] for cell in cells):
            verdict += f" {UNCERTAIN_RATES}"
    return f"{verdict} This holds for one seed only." if len(result["seeds"]) == 1 else verdict


def _head_to_head(matches: list[Json]) -> str:
    leads = [Estimate.elo_in(match) for match in matches]
    if len(matches) > _COMPARISONS_NAMED:
        clear = sum(lead.sign != 0 for lead in leads)
        return f"The 95% interval names a stronger side in {clear:,} of {counted(len(matches), 'comparison')}."
    sentences = []
    for match, lead in zip(matches, leads, strict=True):
        first, second = match["agent"], match["opponent"]
        if lead.sign < 0:
            first, second, lead = second, first, lead.negated()
        if lead.sign:
            sentences.append(f"[{first}] is stronger than [{second}], by {lead.in_sentence(form='z.0f')}.")
        else:
            sentences.append(f"[{first}] against [{second}] is too close to call, at {lead.in_sentence()}.")
    return " ".join(sentences)


def _best_cell(shares: dict[str, Estimate], what: str, best: str) -> str:
    """`best` is "highest" or "lowest". A cell's label can hold commas, so it is put in brackets."""
    leader, *others = sorted(shares, key=lambda label: shares[label].value, reverse=best == "highest")
    share = shares[leader].in_sentence("", PERCENT)
    if not others:
        return f"The {what} is {share}."
    gaps = {label: shares[leader].minus(shares[label]) for label in others}
    if close := [label for label, gap in gaps.items() if not gap.sign]:
        return (
            f"No cell clearly has the {best} {what}. [{leader}] has {share}, and differs from [{close[0]}] by "
            f"{gaps[close[0]].in_points()}."
        )
    return (
        f"[{leader}] has the {best} {what}: {share}. It differs from the next cell, [{others[0]}], by "
        f"{gaps[others[0]].in_points()}."
    )
