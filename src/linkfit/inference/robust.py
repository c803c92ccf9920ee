"""Give a fit the robust covariance that a user asks for, and say which it has."""

from dataclasses import replace

from linkfit.data.source import Source, match_names
from linkfit.errors import LinkfitError, check_choice, warn
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import Sandwich
from linkfit.inference.findings import unmeasured
from linkfit.matrices.request import PerRow, per_row

KINDS = ("HC0", "HC1", "HC2", "HC3", "CR2", "survey")
MOST_WAYS = 4


def with_sandwich(estimate: Estimate, kind: object, cluster: object, strata: object) -> Estimate:
    """The estimate with a sandwich covariance."""
    request = estimate.data.request
    clusters = _ways(cluster, request.source)
    marks = per_row("strata", strata, request.source)
    sandwich = Sandwich(_kind(estimate, kind, clusters, marks), clusters, marks)
    _check(estimate, sandwich)
    spec = replace(estimate.spec, sandwich=sandwich)
    # Groupings must travel with the rows, wherever those are, so the rows are read again.
    reread = sandwich.groupings or request.groupings or (sandwich.kind == "survey" and not spec.surveyed)
    robust = fit_model(request, spec) if reread else estimate.respecified(spec)
    # Now, so that a mistake shows here and not on some later use.
    _ = robust.covariance
    for finding in unmeasured(robust):
        warn(finding)
    return robust


def _ways(cluster: object, source: Source) -> tuple[PerRow, ...]:
    """A list of the data's column names is several ways of clustering, and any other list has a value for each row."""
    if cluster is None:
        return ()
    if isinstance(cluster, list | tuple) and cluster and all(isinstance(name, str) for name in cluster):
        named = len(match_names(cluster, source.names)) == len(cluster)
        if named or len(cluster) <= MOST_WAYS != len(source.labels) != len(cluster):
            return tuple(dict.fromkeys(cluster))
    return (per_row("cluster", cluster, source),)


def _kind(estimate: Estimate, kind: object, clusters: tuple[PerRow, ...], strata: PerRow) -> str:
    if kind is not None:
        name = next((known for known in KINDS if known.lower() == str(kind).lower()), kind)
        check_choice("kind of covariance", name, KINDS)
        return str(name)
    if strata is not None or estimate.spec.surveyed:
        return "survey"
    if clusters:
        return "CR2"
    return "HC3" if estimate.likelihood.has_family else "HC0"


def _check(estimate: Estimate, sandwich: Sandwich) -> None:
    kind = sandwich.kind
    ways = len(sandwich.clusters)
    if estimate.solution.on_boundary:
        raise LinkfitError(
            "The maximum is on the boundary of the valid range, where a sandwich covariance does not hold. "
            "For robust risk ratios, fit family='poisson' and call robust() on that."
        )
    if ways > MOST_WAYS:
        raise LinkfitError(f"Rows can be clustered in up to {MOST_WAYS} ways, not {ways}. Leave out the finest.")
    if sandwich.strata is not None and kind != "survey":
        raise LinkfitError(f"strata= describes a survey's design, which {kind} does not use. Leave out the kind.")
    if kind == "survey" and ways > 1:
        raise LinkfitError("A survey's errors need only its first stage of sampling. Give that one column as cluster=.")
    if kind == "CR2" and not ways:
        raise LinkfitError("CR2 is for clustered rows. Give cluster=, or use 'HC2' for independent ones.")
    if kind in ("HC2", "HC3") and (ways or not estimate.likelihood.has_family):
        instead = "'CR2', which is HC2 for clusters" if ways else "'HC0' or 'HC1'"
        raise LinkfitError(f"{kind} needs independent rows with one mean each. Use {instead}.")


def describe_errors(estimate: Estimate) -> str:
    """The kind of a fit's robust errors, with its numbers of clusters and strata."""
    sandwich, robust = estimate.spec.sandwich, estimate.robust
    assert sandwich is not None
    # A file of format version 1 does not have the counts.
    counts = [f" ({count:,} clusters)" for count in robust.clusters] if robust else [""] * len(sandwich.clusters)
    ways = " and ".join(spelled(marks) + count for marks, count in zip(sandwich.clusters, counts, strict=True))
    parts = ["design-based" if sandwich.kind == "survey" else f"robust ({sandwich.kind})"]
    if estimate.spec.surveyed and estimate.design.arguments.weights is not None:
        parts.append("for sampling weights")
    if ways:
        parts.append(f"clustered by {ways}")
    if sandwich.strata is not None and robust:
        parts.append(f"stratified by {spelled(sandwich.strata)} ({robust.strata:,} strata)")
    return ", ".join(parts)


def spelled(argument: PerRow) -> str:
    """An argument that has a value for each row, for a summary."""
    return argument if isinstance(argument, str) else "an array"
