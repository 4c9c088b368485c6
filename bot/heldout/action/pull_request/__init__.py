"""Checking a pull request, and publishing the result.

What happens, and the result:
- A 5xx answer: Up to five tries. Each looks for the comment before posting.
- A rate limit: heldout waits if it lifts within five minutes. Otherwise the job fails, and the commit status stays as
  it was.
- The comment or the commit status cannot be written: A warning; the job's summary and result give the verdict. But if
  an evaluation cannot be recorded, its result is withheld and the commit status is `error`.
- A newer commit arrives during the check: What is not yet published is withheld, and the old commit gets `error`.
- The rules, the base branch or an amendment's approvals change meanwhile: The status goes back to pending, and the
  check is repeated.
- Someone else's comment carries heldout's marker: It is ignored: the author must be the token's owner.
"""
