"""Showing another run's verdict in a run that belongs to the pull request, which is where an agent looks for it."""

from heldout.errors import ExitCode
from heldout.github.api import Api, StatusState
from heldout.github.job import Job
from heldout.github.state import split_comment

_PAUSE = 20  # seconds
_MOST_WITH_NO_STATUS, _MOST_PAUSES = 15, 180


def await_verdict(job: Job, api: Api) -> ExitCode:
    """It fails as the status does. It decides nothing, so with no verdict in time it only says that."""
    pull = job.event().get("pull_request")
    for paused in range(_MOST_PAUSES if pull else 0):
        assert pull
        status = api.status(pull["head"]["sha"])
        if status and status[0] is not StatusState.PENDING:
            job.log(status[1])
            job.log(split_comment(api.bots_comment(pull["number"]))[0])
            codes = {StatusState.SUCCESS: ExitCode.PASSED, StatusState.FAILURE: ExitCode.REFUSED}
            return codes.get(status[0], ExitCode.NOT_MEASURED)
        if (status is None and paused >= _MOST_WITH_NO_STATUS) or api.pull(pull["number"]).head != pull["head"]["sha"]:
            break
        api.sleep(_PAUSE)
    job.warn("heldout has given this commit no verdict. Go by its status, not by this job.")
    return ExitCode.PASSED
