"""The cases that no runtime can repair, and why the text cannot tell. docs/kernels.md has each."""


def reason(case):
    """Why this case may differ from the CPU, or None."""
    if case.operation == "tenth":
        return "the text holds only the nearest float to a double constant"
    if case.operation == "to_bool" and (case.width > 1 or case.type == "uint8"):
        return "the text is that of a comparison with zero, or of a load of a bool"
    return None
