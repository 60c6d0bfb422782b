"""What every check that is written in Python shares."""

from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps a simulator's kernel plans out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PRETRAIN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
