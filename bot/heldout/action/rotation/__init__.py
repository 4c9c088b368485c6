"""The scheduled job.

The job adds to the store and changes the default branch only through a merge, so stopping it, or running two at once,
loses no case. Merge its pull request soon: a case that begins to fail after the job ran is noticed only by the next
run or check of it. Deleting heldout's comment loses that pull request's counts, and at most 500 pull requests older
than 30 days are read.
"""
