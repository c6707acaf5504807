"""Prints tables as the docs hold them."""


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print()
    for row in [header, ["---", *["---:"] * (len(header) - 1)], *rows]:
        print("| " + " | ".join(row) + " |")
