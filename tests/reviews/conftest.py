import pytest


@pytest.fixture(params=["github", "gitea"])
def server(request):
    """The GitHub stand-in, then a real Gitea."""
    return request.getfixturevalue(request.param)
