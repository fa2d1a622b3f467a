"""The ways to make a call, each of which has finished when it returns."""

import tutti


def blocking(method, *arguments, **options):
    return method(*arguments, **options)


def with_blocking_request(method, *arguments, **options):
    return method(*arguments, **options, request=tutti.Request(blocking=True))


def polled(method, *arguments, **options):
    request = tutti.Request()
    result = method(*arguments, **options, request=request)
    while not request.test():
        pass
    return result


def persistent(method, *arguments, **options):
    request = tutti.Request(persistent=True)
    result = method(*arguments, **options, request=request)
    request.start()
    assert request.wait()
    return result


def grouped(method, *arguments, **options):
    with tutti.group(), tutti.group():
        return method(*arguments, **options)


def group_with_request(method, *arguments, **options):
    request = tutti.Request()
    with tutti.group(request):
        result = method(*arguments, **options)
    assert request.wait()
    return result


def request_in_group(method, *arguments, **options):
    with tutti.group():
        return method(*arguments, **options, request=tutti.Request())


MODES = [blocking, with_blocking_request, polled, persistent, grouped, group_with_request, request_in_group]
