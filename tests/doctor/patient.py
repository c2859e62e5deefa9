from tests.standins.model import action, answer


def reads_and_tells(request):
    """For `model_server.respond`: a model that does what the doctor asks."""
    return answer(request.results[-1]) if request.results else action("fs_read", path="code.txt")
