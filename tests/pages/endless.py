"""A job for a PDF worker, which imports this module and so must find little else in it."""


def never_ends(*_):
    while True:
        pass
