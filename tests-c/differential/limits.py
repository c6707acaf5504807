"""The cases that no runtime can repair, and why the text cannot tell. docs/kernels.md has each."""

from jit import VERSION


def reason(case):
    """Why this case may differ from the CPU, or None."""
    if case.operation == "tenth":
        return "the text holds only the nearest float to a double constant"
    if case.operation == "to_bool" and (case.width > 1 or case.type == "uint8"):
        return "the text is that of a comparison with zero, or of a load of a bool"
    if case.operation == "remainder_of_2_to_40" and VERSION == 14:
        return "the text holds only a mask that Halide computed in 32 bits"
    return None


def is_refused(case):
    """Whether Halide is known to stop with an error of its own. Others are found by trying."""
    if case.width == 1:
        return False
    # Halide 19 reads past an array as it writes a shuffle, so it crashes in some runs only.
    shuffles = ("both_of_a_pair", "every_second", "every_third", "constant_at_two_widths")
    if VERSION == 19 and case.shape in shuffles:
        return True
    takes_wide_masks = case.operation in ("mux", "condition_as_number") and "64" in case.type
    gives_odd_width = case.operation == "concat_bits" and case.width in (3, 16)
    gives_bools = case.operation in ("is_nan", "is_inf", "is_finite", "complement")
    return takes_wide_masks or gives_odd_width or gives_bools
