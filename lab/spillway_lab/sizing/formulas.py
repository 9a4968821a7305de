"""Erlang's formulas, which give the search for connections its start."""


def erlang_b(servers: int, load: float) -> float:
    """The share refused when there is no queue. `load` is in erlangs: rate times mean time."""
    refused = 1.0
    for count in range(1, servers + 1):
        refused = load * refused / (count + load * refused)
    return refused


def erlang_c(servers: int, load: float) -> float:
    """The share that has to wait when the queue has no bound."""
    if load >= servers:
        return 1.0
    refused = erlang_b(servers, load)
    return refused / (1 - load / servers * (1 - refused))
