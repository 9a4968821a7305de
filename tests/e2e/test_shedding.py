"""Queue orders, CoDel, adaptive limits and priorities, through config, requests and scripts."""

import pytest
from support import hold, release, thread_names, verdict

ONE = "/admin/dispatchers/one"
SUBMIT = {"op": "submit"}


def one_thread(serve, routes=None, **settings):
    return serve({"dispatchers": {"one": {"threads": 1, "queue": 1, **settings}},
                  "routes": routes or {}})


@pytest.fixture(scope="module")
def idle_node(serve_for_module):
    return one_thread(serve_for_module)


def retune(node, settings):
    reply = node.patch(ONE, settings)
    assert reply.status == 200, reply.text
    return reply.json()


def test_lifo_is_turned_on_live_and_serves_the_newest(serve):
    node = one_thread(serve, queue=2)
    running, older = hold(node, "one", running=1, queued=1)
    newer = node.send("/dispatch/one")
    node.wait_for_dispatcher("one", queued=2)
    assert retune(node, {"order": "lifo"})["settings"]["order"] == "lifo"
    running.disconnect()
    assert newer.reply().status == 200
    release(node, [older])


def test_codel_sheds_behind_a_stuck_worker_until_it_is_turned_off(serve):
    node = one_thread(serve, codel={"target": "2ms", "interval": "20ms"})
    held = hold(node, "one", running=1)
    assert verdict(node.get("/dispatch/one")) == (503, "expired", "codel")
    assert node.wait_for_dispatcher("one", expired=1)["refusals"]["codel"] == 1
    node.wait_for_log("one refused a task: policy abort, reason codel")

    assert retune(node, {"codel": None})["settings"]["codel"] is None
    held.append(node.send("/dispatch/one"))
    node.wait_for_dispatcher("one", queued=1, overloaded=False)
    release(node, held)


def test_adaptive_lifo_shows_its_overload_and_sheds_nothing(serve):
    node = one_thread(serve, order="adaptive-lifo")
    held = hold(node, "one", running=1, queued=1)
    node.wait_for_dispatcher("one", overloaded=True)
    assert "one-timer" in thread_names(node)
    release(node, held)
    node.wait_for_dispatcher("one", overloaded=False, expired=0)


def test_the_adaptive_limit_refuses_moves_and_is_shown(serve):
    node = one_thread(serve, queue=10, adaptive={"min": 1, "initial": 3, "max": 5})
    held = hold(node, "one", running=1)
    assert verdict(node.get("/dispatch/one?deadline=20ms")) == (504, "expired", "deadline")
    node.wait_for_dispatcher("one", limit=2, permitsFree=1)
    assert 'spillway_permits_limit{dispatcher="one"} 2\n' in node.get("/metrics").text

    held.append(node.send("/dispatch/one"))
    node.wait_for_dispatcher("one", queued=1, full=True)
    assert verdict(node.get("/dispatch/one")) == (503, "rejected", "no-permit")
    assert retune(node, {"adaptive": {"max": 50, "slowerThan": "1m"}})["limit"] == 2
    release(node, held)
    node.wait_for_dispatcher("one", limit=4)

    assert retune(node, {"adaptive": None, "permits": 7})["limit"] == 7
    assert retune(node, {"permits": None})["limit"] is None


@pytest.mark.parametrize("path", ["/dispatch/one?priority=1", "/direct", "/calls", "/submits"])
def test_a_priority_displaces_and_passes_to_child_tasks(serve, path):
    child = {"dispatcher": "one"}
    node = one_thread(serve, {
        "/direct": {"priority": 9, "dispatcher": "one"},
        "/calls": {"priority": 9, "work": [{"call": child}]},
        "/submits": {"priority": 9, "work": [{"submit": child}]},
    })
    running, ordinary = hold(node, "one", running=1, queued=1)
    urgent = node.send(path)
    assert verdict(ordinary.reply()) == (503, "discarded", "displaced")
    release(node, [running, urgent])
    assert node.wait_for_dispatcher("one", completed=2, discarded=1)["refusals"]["displaced"] == 1


@pytest.mark.parametrize("priority", ["10", "-1", "high", "1.5", "256"])
def test_a_priority_out_of_range_gets_400(idle_node, priority):
    reply = idle_node.get(f"/dispatch/one?priority={priority}")
    assert reply.status == 400
    assert "priority" in reply.json()["detail"] and "0 to 9" in reply.json()["detail"]


@pytest.mark.parametrize("settings, words", [
    ({"adaptive": {"min": 30, "max": 10}}, ["adaptive.min", "above max"]),
    ({"adaptive": {"min": 5, "initial": 2}}, ["adaptive.initial", "5 to 200"]),
    ({"adaptive": {}, "permits": 5}, ["adaptive", "permits"]),
    ({"adaptive": {"algorithm": "vegas"}}, ["adaptive.algorithm", "aimd, gradient"]),
    ({"codel": {"target": "1s"}}, ["codel.interval", "target"]),
    ({"codel": {"target": 0}}, ["codel.target"]),
    ({"order": "random"}, ["order", "fifo, lifo, adaptive-lifo"]),
])
def test_bad_settings_are_refused_by_name_and_change_nothing(idle_node, settings, words):
    before = idle_node.state()["dispatchers"]["one"]["settings"]
    reply = idle_node.patch(ONE, settings)
    assert reply.status == 400
    assert [word for word in words if word not in reply.json()["detail"]] == []
    assert idle_node.state()["dispatchers"]["one"]["settings"] == before


def test_what_is_left_out_takes_its_default(serve):
    node = one_thread(serve, queue=100, codel={}, adaptive="gradient")
    settings = node.state()["dispatchers"]["one"]["settings"]
    assert settings["codel"] == {"target": "5ms", "interval": "100ms"}
    assert settings["adaptive"] == {
        "algorithm": "gradient", "min": 20, "initial": 20, "max": 200, "slowerThan": "5s"}
    assert retune(node, {"adaptive": {"max": 8}})["limit"] == 8


def test_settings_that_can_do_nothing_are_warned_of(serve):
    log = one_thread(serve, queue=0, order="lifo", codel={},
                     adaptive={"algorithm": "gradient", "slowerThan": "1s"}).log()
    for words in ["order: is never used", "codel: is never used", "slowerThan: is never used",
                  "the limit never refuses"]:
        assert words in log


def test_a_script_takes_orders_priorities_and_limits(idle_node):
    dispatcher = {"threads": 1, "queue": 2, "order": "lifo", "policy": "block",
                  "adaptive": {"min": 1, "initial": 4, "slowerThan": "1m"}}
    steps = [SUBMIT] * 3 + [{**SUBMIT, "priority": 5}, {"op": "release", "task": 1},
                            SUBMIT, {"op": "release", "task": 4}]
    reply = idle_node.post("/async/script", {"dispatcher": dispatcher, "steps": steps})
    assert reply.status == 200, reply.text
    assert [(state["running"], state["queued"], state["discarded"], state["limit"])
            for state in reply.json()["states"][3:]] == [
        ([1], [2, 4], [3], 4), ([4], [2], [3], 4), ([4], [2, 5], [3], 4), ([5], [2], [3], 5)]


def test_the_overflow_probe_copies_an_adaptive_dispatcher(serve):
    node = serve({"dispatchers": {"lab-abort": {"adaptive": {"initial": 3}}}})
    assert node.get("/async/abort").json()["reason"] == "no-permit"
    assert node.get("/async/abort?permits=4").json()["reason"] == "queue-full"


def test_a_shorthand_merges_as_the_map_that_it_stands_for(serve):
    node = one_thread(serve, adaptive="gradient", codel="20ms")
    settings = retune(node, {"adaptive": {"max": 50}, "codel": {"interval": "1s"}})["settings"]
    assert (settings["adaptive"]["algorithm"], settings["adaptive"]["max"]) == ("gradient", 50)
    assert settings["codel"] == {"target": "20ms", "interval": "1s"}
    settings = retune(node, {"adaptive": "aimd", "codel": "none"})["settings"]
    assert (settings["adaptive"]["algorithm"], settings["adaptive"]["max"]) == ("aimd", 50)
    assert settings["codel"] is None
