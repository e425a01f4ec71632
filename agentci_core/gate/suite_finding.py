"""Builds the finding on the suite as a whole: its pass rate, its limits, and the smallest fall it would have caught."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from math import ceil, comb, sqrt

from agentci_core.gate.excuses import Unseen
from agentci_core.gate.samples import Samples, Subject, Values, mean
from agentci_core.gate.scenario_rules import Ruling
from agentci_core.gate.suite_rules import GO_ON_ABOVE, SMALLEST_DROP, SuiteRuling, look_level, look_sizes
from agentci_core.gate.suite_test import Look
from agentci_core.gate.thresholds import Standard
from agentci_core.model.config import Limits
from agentci_core.model.scenario import PASS
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import UNCHANGED, Status, SuiteFinding, Tally

_POWER = 0.8
_FLAKIEST = 5
_LARGEST_K = 5
_AS_GOOD_AS_NORMAL = 100  # degrees of freedom


def measure_load(trials: Iterable[Trial]) -> dict[str, float | None]:
    """The figure for each key of `limits`. Percentiles are by nearest rank."""
    latencies, costs, every_answer_priced = [], [], True
    for trial in (trial for trial in trials if trial.outcome != "unavailable"):
        latencies.append(trial.latency_ms)
        if trial.cost_usd is not None:
            costs.append(trial.cost_usd)
        elif trial.outcome == "answered":
            every_answer_priced = False
    latencies.sort()
    return {
        "latency_p50_ms": latencies[ceil(0.5 * len(latencies)) - 1] if latencies else None,
        "latency_p95_ms": latencies[ceil(0.95 * len(latencies)) - 1] if latencies else None,
        "cost_per_trial_usd": mean(costs) if costs and every_answer_priced else None,
    }


def check_limits(load: dict[str, float | None], limits: Limits) -> list[tuple[Status, str]]:
    faults = []
    for key, limit in limits:
        if limit is None:
            continue
        if (figure := load[key]) is None:
            faults.append((Status.UNSCORED, f"`limits.{key}` could not be checked: the agent did not report it"))
        elif figure > limit:
            faults.append((Status.FAILED, f"{key} is {figure:.6g}, over the limit of {limit:g}"))
    return faults


def detectable_drop(references: Sequence[Samples], standard: Standard, *, any_graded: bool) -> float | None:
    """By the normal approximation, for a fall that scales every scenario's rate. None if no fall would be caught."""
    from statistics import NormalDist

    total = sum(reference.passes / reference.size for reference in references)
    if not total:
        return None
    # Unbiased for p(1 - p), except from a single trial, where the worst case has to do.
    spreads = [r.passes * r.failures / (r.size * (r.size - 1)) if r.size > 1 else 0.25 for r in references]
    spread = sum(spreads)
    baseline_variance = sum(each / reference.size for each, reference in zip(spreads, references, strict=True))
    baseline_size = sum(reference.size for reference in references) / len(references)
    normal, sizes = NormalDist(), look_sizes(standard)
    needed = -normal.inv_cdf(look_level(standard, sizes, sizes[-1], graded=False, any_graded=any_graded))

    def chance(lost: float, rounds: int, z: float) -> float:
        def variance_at(kept: float) -> float:
            return kept * total - kept**2 * max(0.0, total - spread)

        pooled = 1 - lost * rounds / (rounds + baseline_size)
        unchanged = sqrt(variance_at(pooled) * (1 / rounds + 1 / baseline_size))
        changed = sqrt(variance_at(1 - lost) / rounds + baseline_variance + 1e-9)
        return normal.cdf((lost * total - z * unchanged) / changed)

    for percent in range(1, 101):
        lost = percent / 100
        goes_on = chance(lost, sizes[0], GO_ON_ABOVE[0]) if len(sizes) > 1 else 1
        if (
            lost * total >= 1.5 * SMALLEST_DROP * len(references)
            and goes_on * chance(lost, sizes[-1], needed) >= _POWER
        ):
            return lost * total / len(references)
    return None


_CHANGED = (Status.REGRESSED, Status.DRIFTED)


def _variance(sample: Values) -> float:
    passes, trials = sum(sample), len(sample)
    return passes * (trials - passes) / (trials * (trials - 1)) if trials > 1 else 0


def _interval(change: float, fair: Mapping[Subject, Values], rulings: Mapping[Subject, Ruling]) -> tuple[float, float]:
    """Student's 95% interval for these very scenarios: only the noise between trials counts."""
    variance = freedom = size = 0.0
    for subject, now in fair.items():
        ruling = rulings[subject]
        before, every = ruling.reference.measures[PASS], subject.head.measures[PASS]
        if ruling.status in _CHANGED or len(now) > 1:
            own = _variance(before) / len(before) + _variance(every if ruling.status in _CHANGED else now) / len(now)
        else:  # a single trial shows no spread, so all of its change is taken for noise
            own = (now[0] - mean(before)) ** 2
        variance += own
        freedom += len(before) + len(now) - 2 if own else 0
        size += 1 / len(now) + 1 / len(before)
    quantile = 1.96
    if 0 < freedom < _AS_GOOD_AS_NORMAL:
        from scipy.special import stdtrit

        quantile = float(stdtrit(freedom + len(fair), 0.975))
    # As if one more scenario were a coin toss: a few trials that agree do not show that there is no noise.
    reach = quantile * sqrt(variance + 0.25 * size / len(fair)) / len(fair)
    return max(-1.0, change - reach), min(1.0, change + reach)


def pass_k(samples: Sequence[Values]) -> dict[int, float]:
    """The unbiased estimate of Yao et al. (2024), for each k that every scenario has enough trials for."""
    counts = Counter((int(sum(sample)), len(sample)) for sample in samples)
    largest = min(_LARGEST_K, *(trials for _, trials in counts)) if counts else 0
    return {
        k: sum(alike * comb(passes, k) / comb(trials, k) for (passes, trials), alike in counts.items()) / len(samples)
        for k in range(1, largest + 1)
    }


def _all_trials(subject: Subject, ruling: Ruling) -> Values:
    """The baseline's trials count too, where the scenario has not changed."""
    now = subject.head.measures[PASS]
    return ruling.reference.measures[PASS] + now if ruling.status in UNCHANGED else now


def _flakiest(trials: Mapping[str, Values]) -> dict[str, Tally]:
    mixed = {name: sample for name, sample in trials.items() if 0 < sum(sample) < len(sample)}
    names = nlargest(_FLAKIEST, mixed, key=lambda name: (-abs(mean(mixed[name]) - 0.5), len(mixed[name])))
    return {name: Tally(passed=int(sum(mixed[name])), trials=len(mixed[name])) for name in names}


def _describe_fall(suite: SuiteRuling, look: Look, before: float | None, change: float | None) -> str:
    if look.graded or before is None or change is None:
        words = f"graded scores fell by {look.total_drop / len(look.drops):.2f} on average"
    else:
        words = f"the pass rate fell from {before:.0%} to {before + change:.0%}"
    return f"{words}; the base commit is as bad today" if suite.status is Status.DRIFTED else words


def suite_finding(
    rulings: Mapping[Subject, Ruling],
    suite: SuiteRuling,
    standard: Standard,
    planned: Iterable[Trial],
    unseen: Unseen | None = None,
) -> SuiteFinding:
    num_runs, members = standard.policy.num_runs, set(suite.members)
    # Repeats of suspects would tilt the figures, so each scenario counts with the trials that all were given.
    extra = suite.rounds - num_runs
    fair = {
        s: s.head.measures[PASS][: (s.num_runs or num_runs) + extra * (s in members)] for s in rulings if s.head.size
    }
    references = {s: reference for s in fair if (reference := rulings[s].reference).size}
    differences = [mean(fair[s]) - mean(reference.measures[PASS]) for s, reference in references.items()]
    before = mean([mean(reference.measures[PASS]) for reference in references.values()]) if references else None
    change = mean(differences) if differences else None

    load = measure_load(planned)
    faults = check_limits(load, standard.policy.limits)
    if suite.look and suite.status in (Status.REGRESSED, Status.DRIFTED):
        faults.insert(0, (suite.status, _describe_fall(suite, suite.look, before, change)))
    if unseen:
        faults.append((Status.UNSCORED, unseen.why))
    trials = {s.scenario_id: _all_trials(s, rulings[s]) for s in fair}
    head_only = num_runs > 1 or suite.status is not Status.PASSED
    any_graded = any(subject.graded for subject in references)
    return SuiteFinding(
        status=min((status for status, _ in faults), key=list(Status).index, default=Status.PASSED),
        reason="; ".join(words for _, words in faults),
        pass_rate=mean([mean(sample) for sample in fair.values()]) if fair else None,
        baseline_pass_rate=before,
        change=change,
        interval=None if change is None else _interval(change, {s: fair[s] for s in references}, rulings),
        p_value=suite.look.p_value if suite.look else None,
        pass_k=pass_k(list(fair.values() if head_only else trials.values())),
        flakiest=_flakiest(trials),
        detectable_drop=detectable_drop(list(references.values()), standard, any_graded=any_graded),
        advice="Raise `num_runs` or `baselines.min_samples`, or add scenarios, to see less." if references else "",
        excused=unseen.scenario_ids if unseen else [],
        latency_p50_ms=load["latency_p50_ms"],
        latency_p95_ms=load["latency_p95_ms"],
        cost_per_trial_usd=load["cost_per_trial_usd"],
    )
