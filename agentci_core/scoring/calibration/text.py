"""Formats a calibration as plain text."""

from collections.abc import Sequence

from agentci_core.scoring.calibration.calibrate import Calibration, Candidate


def describe(calibration: Calibration) -> str:
    """Returns the table and the advice. Judges' names and errors come from outside, so the caller must escape it."""
    rows = [_row(candidate) for candidate in calibration.candidates]
    titles = [title for title in rows[0] if any(row[title] != "-" for row in rows)]
    table = _aligned([titles, *([row[title] for title in titles] for row in rows)])
    keep, usage = calibration.keep, calibration.usage
    low, high = keep.held_out.interval
    threshold = f", with a threshold of {keep.threshold:g}" if keep.threshold else ""
    advice = (
        f"Keep {_name(keep)}{threshold}."
        if (keep.held_out.kappa or 0) > 0
        else f"The best is {_name(keep)}{threshold}, and it does no better than chance. Try other judges or criteria."
    )
    lines = [
        f"{keep.overall.examples} labelled {'pairs' if calibration.kind == 'pairs' else 'outputs'}",
        "",
        *table,
        "",
        advice,
        f"Chosen on {keep.chosen_on.examples} examples ({keep.chosen_on.agreement:.1%} agreement). On the other "
        f"{keep.held_out.examples}: {keep.held_out.agreement:.1%} (95% interval {low:.1%} to {high:.1%}).",
        f"{usage.judge_calls} judge calls, {usage.cache_hits} cache hits, ${usage.cost_usd:.4f}.",
        *calibration.notes,
    ]
    return "\n".join(lines)


def _name(candidate: Candidate) -> str:
    return " + ".join(" ".join(judge.split()) for judge in candidate.judges)


def _row(candidate: Candidate) -> dict[str, str]:
    cells = {
        "Agreement": (candidate.overall.agreement, "{:.1%}"),
        "Kappa": (candidate.overall.kappa, "{:.2f}"),
        "False passes": (candidate.overall.false_passes, "{:.1%}"),
        "No verdict": (candidate.overall.no_verdict or None, "{:.1%}"),
        "Repeatable": (candidate.repeatability, "{:.1%}"),
        "Noise": (candidate.noise, "{:.3f}"),
        "Cost": (candidate.cost_usd, "${:.5f}"),
        "Threshold": (candidate.threshold, "{:.2f}"),
        "Held out": (candidate.held_out.agreement, "{:.1%}"),
    }
    shown = {title: "-" if value is None else form.format(value) for title, (value, form) in cells.items()}
    return {"Judges": _name(candidate)} | shown


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
