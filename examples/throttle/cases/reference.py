import unicodedata

from hypothesis import strategies

names = strategies.sampled_from(["ada", "Ada", "ADA", " ada", "ada ", "\uff41da", "grace"])
logins = strategies.tuples(strategies.lists(names, max_size=6), names)


def allowed(failures, account):
    def same(name):
        return unicodedata.normalize("NFKC", name).strip().casefold()

    return [same(name) for name in failures].count(same(account)) < 3
