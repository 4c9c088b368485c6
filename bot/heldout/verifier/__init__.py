"""The optional model opinion. It is handed a finished report, and can only add to it.

Each question is asked by itself, and answered with one letter from A (1) to T (0), in even steps. An answer's score
is the mean of the letters, weighted by the probability that the model gave each. Where the endpoint gives no
log-probabilities, it is the letter that was written, and the report says so.

Each question is asked `repeats` times, by default three, in three wordings by turn: one wording asked twice would
give the same probabilities. The report shows the mean, the lowest and the highest. The opinion is the mean over the
criteria. Each asking is one request, and the diagnosis one more.

- After a 408, 429, 500, 502, 503 or 504, heldout tries three more times, and obeys `Retry-After` if that is within
  `timeout`.
- If the model rejects log-probabilities, or spends a short reply on thinking, it is asked again with fewer options.
- An answer that is no letter is left out, and counted in the report.
- If a criterion has no usable answer, or on a time-out, a redirect or any other error, the verifier is reported as
  not run, with the reason. If only the diagnosis fails, the scores are kept.

No other model is tried, and no score is filled in. A run in shards asks no model and has no scorecard.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from heldout.config.verifier import VerifierConfig
from heldout.errors import HeldoutError, MeasureError, describe_error
from heldout.git.repo import Repo
from heldout.hidden.guard.footprint import config_at
from heldout.model.report import Report, Signal
from heldout.model.verifier import Opinion
from heldout.verifier.scorecard import scorecard


def with_opinion(
    report: Report,
    repo: Repo,
    env: Mapping[str, str],
    *,
    intent: str,
    agent_log: Path | None = None,
    working_tree: bool = False,
) -> Report:
    """Add the opinion and the scorecard, if the base's config or the environment asks for them.

    Whatever stops the opinion is told in `not_run`. With `working_tree`, the change includes uncommitted edits.
    """
    if report.commits is None:
        return report
    url = env.get("HELDOUT_VERIFIER_URL", "").strip()
    try:
        config = config_at(repo, report.commits.base).verifier
    except HeldoutError:
        return _without_opinion(report, "The base's .heldout.yml cannot be read.") if url else report
    url = url or config.url or ""
    if report.mutation_detail and report.mutation_detail.shard and (url or config.scorecard):
        return _without_opinion(report, "A run in shards asks no model, and has no scorecard.")
    if url:
        try:
            report = replace(report, opinion=_ask(report, repo, config, url, env, intent, agent_log, working_tree))
        except Exception as error:  # advice must not cost the verdict
            report = _without_opinion(report, describe_error(error, public=True))
    elif agent_log or config.model:
        report = _without_opinion(report, "Set `verifier.url` on the base, or HELDOUT_VERIFIER_URL.")
    return replace(report, scorecard=scorecard(report, config.weights)) if config.scorecard else report


def _without_opinion(report: Report, why: str) -> Report:
    return replace(report, not_run={**report.not_run, Signal.VERIFIER: why})


def _ask(
    report: Report,
    repo: Repo,
    config: VerifierConfig,
    url: str,
    env: Mapping[str, str],
    intent: str,
    agent_log: Path | None,
    working_tree: bool,
) -> Opinion:
    from heldout.verifier.endpoint import Endpoint
    from heldout.verifier.evidence import gather
    from heldout.verifier.opinion import form_opinion

    assert report.commits
    model = env.get("HELDOUT_VERIFIER_MODEL", "").strip() or config.model
    if not model:
        raise MeasureError("No model is named. Set `verifier.model` on the base, or HELDOUT_VERIFIER_MODEL.")
    head = None if working_tree else report.commits.head
    with repo.scratch_objects() as scratch:
        start = report.commits.merge_base
        if not scratch.has(start):  # it was a temporary commit
            start = scratch.merge_base(report.commits.base, head or scratch.snapshot())
        evidence = gather(scratch, start, head, intent, agent_log, config.max_characters, env)
    endpoint = Endpoint(url, model, env.get("HELDOUT_VERIFIER_KEY", "").strip(), config.timeout)
    return form_opinion(endpoint, evidence, config, report)
