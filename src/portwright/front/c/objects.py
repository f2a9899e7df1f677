"""C++ objects."""


def construct_in_place(cx, node, target):
    return None
