"""What must hold of the ledgers in /admin/state."""

from spillway_lab.stack import wait_until

IN_FLIGHT = ("blocked", "queued", "running")
OUTCOMES = ("completed", "failed", "rejected", "discarded", "expired", "cancelled", "diverted")
ATTEMPT_STATES = ("waiters", "active", "succeeded", "failed", "timedOut", "refused", "cancelled")
IN_USE = {"pools": "active", "dependencies": "active", "locks": "active", "caches": "loading"}


def balanced(state):
    """Returns the state, in which every ledger must balance."""
    for name, ledger in state["dispatchers"].items():
        assert ledger["submitted"] == sum(ledger[key] for key in IN_FLIGHT + OUTCOMES), name
    for name, ledger in state["dependencies"].items():
        assert ledger["attempts"] == sum(ledger[key] for key in ATTEMPT_STATES), name
    return state


def ledgers_at_rest(node, held=0):
    """Each dispatcher's state, once only the `held` requests are left and nothing is lent."""
    def at_rest(state):
        tasks = sum(ledger[key] for ledger in state["dispatchers"].values() for key in IN_FLIGHT)
        lent = sum(each[in_use] + each["waiters"]
                   for section, in_use in IN_USE.items() for each in state[section].values())
        return (tasks, state["waiting"], lent, state["retiring"]) == (held, held, 0, [])

    return wait_until(lambda: balanced(node.state()), "rest", holds=at_rest)["dispatchers"]
