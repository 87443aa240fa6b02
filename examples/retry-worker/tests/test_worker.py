from src.worker import Worker


def deliver(*, failures, polls):
    """Submit one message to a handler that fails so many times, and poll."""
    calls = []

    def handler(body):
        calls.append(body)
        if len(calls) <= failures:
            raise ConnectionError("the mail server is down")

    worker = Worker(handler)
    message = worker.submit("welcome mail")
    for _ in range(polls):
        worker.poll()
    return message, len(calls)


def test_a_message_survives_four_failures():
    message, calls = deliver(failures=4, polls=10)
    assert (message.status, calls) == ("done", 5)


def test_a_message_is_dead_after_five_failures():
    message, _ = deliver(failures=100, polls=5)
    assert message.status == "dead"


def test_a_dead_message_is_not_delivered_again():
    _, calls = deliver(failures=100, polls=10)
    assert calls == 5
