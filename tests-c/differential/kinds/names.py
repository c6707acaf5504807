"""Names that Halide writes as they are, although C or its own text gives them another meaning."""

from .cases import Owed, block, case, func, in_rows, noise, parameter, result, thread, x

AWKWARD = {
    "digit_first": "3x1_box",
    "macro": "LP64",
    "shared_argument": "__shared",
    "keyword": "__global",
    "gather": "V0",
    "spaces": "left eye",
    "accent": "été",
}
EACH = {key: [name] for key, name in AWKWARD.items()}
# Halide spells both names of a pair in the same way.
PAIRS = {
    "accents": ["été", "ètè"],
    "signs": ["a+b", "a-b"],
    "underscore": ["gain", "_gain"],
}


def gathered():
    """The first gather of a process is called _V0."""
    return noise("int32", [256], name="table")[noise("uint8", [64])[x]]


@case([64], EACH)
def of_a_parameter(name, gpu):
    return result(gathered() + parameter(name), gpu, 4)


@case([64], EACH)
def of_an_input(name, gpu):
    return result(gathered() + noise("int32", [64], name=name)[x], gpu, 4)


@case([64], EACH)
def of_a_stage(name, gpu):
    stage = func(name, x, gathered() * 3)
    if gpu:
        in_rows(stage.compute_root(), lanes=4)
    return result(stage[x] + 1, gpu)


@case([64])
def of_temporaries(gpu):
    """Halide calls its own values _1, _2 and so on."""
    inputs = [noise("int32", [64], name=f"_{number}") for number in range(1, 20)]
    return result(sum(each[x] for each in inputs), gpu)


@case([64], {"shared": [block], "private": [thread]})
def of_an_allocation(level, gpu):
    pixels = noise("int32", [80])
    box = func("3x1_box", x, pixels[x] * 3)
    output = result(box[x] + box[x + 1], gpu)
    if gpu:
        box.compute_at(output, level)
        if level is block:
            box.gpu_threads(x)
    return output


@case([64], owed=Owed.VALUES_OR_MESSAGE, words=("name",))
def that_is_a_number(gpu):
    """The parameter's name cannot be told from the constant beside it."""
    return result(noise("int32", [64])[x] * 7 + parameter("7"), gpu)


@case([64], PAIRS, owed=Owed.VALUES_OR_MESSAGE, words=("name",))
def of_two_inputs(first, second, gpu):
    return result(noise("int32", [64], name=first)[x] - noise("int32", [64], name=second)[x], gpu)


@case([64], PAIRS, owed=Owed.VALUES_OR_MESSAGE, words=("name",))
def of_two_kernels(first, second, gpu):
    """No kernel sees both names, but two kernels get the same one."""
    stages = [noise("int32", [64])]
    for number, name in enumerate([first, "between", second]):
        stages.append(func(name, x, stages[-1][x] * 3 + number))
        if gpu:
            in_rows(stages[-1].compute_root())
    return result(stages[-1][x], gpu)
