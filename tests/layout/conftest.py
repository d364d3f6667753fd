from tests.tokens.ranks import offline_ranks  # noqa: F401
