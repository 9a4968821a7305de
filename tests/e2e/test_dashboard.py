"""The dashboard, in headless Chromium, against real servers."""

import json
import os
import re
import signal
import subprocess

import pytest
from browser import Page, row, start_chromium
from selenium.webdriver import ActionChains, Keys
from spillway_lab.stack import HAProxy, wait_until
from support import ROOT, hold, release

NEWEST = Page.NEWEST
ABORT = row("lab-abort")
SENTENCE = "#way-sentence"


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def visit(chromium):
    """Opens the dashboard. The test fails on any script error or breach of the page's policy."""
    yield lambda server, **options: Page(chromium, server.url, **options)
    chromium.get("about:blank")
    assert [entry for entry in chromium.get_log("browser") if entry["source"] != "network"] == []


def shown_command(page):
    return page.evaluate("document.querySelector(arguments[0]).textContent", f"{NEWEST} code")


def run_command(command, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(["sh", "-c", command], env=environment, capture_output=True, text=True,
                          timeout=30, check=True).stdout


def run_shown_command(page, **variables):
    return run_command(shown_command(page), **variables)


def loads(node):
    return node.get("/admin/load").json()["loads"]


def settings(node, section, name):
    return node.state()[section][name]["settings"]


def test_a_browser_gets_the_page_and_every_file_is_compiled_in(serve):
    node = serve()
    page, index = node.get("/", {"Accept": "text/html,*/*;q=0.8"}), node.get("/", {"Accept": "*/*"})
    assert page.headers["Vary"] == index.headers["Vary"] == "Accept"
    assert index.json()["service"] == "spillway"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall(r" ('.*?'|\S*[:*]\S*)", policy)) == {"'none'", "'self'", "'script'"}
    for source in (ROOT / "src/admin/dashboard").iterdir():
        served = page if source.suffix == ".html" else node.get(f"/admin/dashboard/{source.name}")
        assert served.body == source.read_bytes(), source.name


def test_overfilling_shows_where_the_overflow_goes(serve, visit):
    page = visit(serve())
    page.see(ABORT, "Threads 0 of 2", "Queue 0 of 1", "Refused with 503")
    page.press("Overfill lab-abort")
    page.see(ABORT, "Full", "Threads 2 of 2", "Queue 1 of 1", "Overflow 1 rejected")
    assert (page.count(f"{ABORT} .running .used"), page.count(f"{ABORT} .waiting .used")) == (2, 1)
    page.see(NEWEST, "3 × open", "1 × 503 queue-full")
    page.see(SENTENCE,
             "Dispatcher lab-abort is the bottleneck: 1 task waits for its 2 busy threads")
    page.see("#release", "Release 3 held")
    page.find("#release").click()
    page.see("#activity", "released 3", "3 × 200 ran")

    page.press("Overfill lab-blocking-dispatcher")
    page.see(row("lab-blocking-dispatcher"), "Threads 2 of 2", "Overflow 1 on the caller")
    page.see(row("default-dispatcher"), "Threads 1 of 2")
    page.find("#release").click()
    page.see("#activity", "1 × 200 ran on the caller")
    page.see("#outcomes ul", "completed 8 rejected 1")  # the caller's own task is the eighth
    page.see("#waits ul", "in the queue", "on a thread")
    page.choose("#scope", "lab-abort")
    page.see("#outcomes ul", "completed 3 rejected 1")


def test_a_burst_fills_200_threads_on_10_connections_and_the_tally_is_true(serve, visit, postgres):
    node = serve({
        "dispatchers": {"web": {"threads": 200, "queue": 20}},
        "pools": {"main": {"size": 10}},
        "routes": {"/orders/{id}": {"dispatcher": "web", "work": [{"pgSleep": "25s"}]}},
    }, database=postgres)
    page = visit(node)
    assert page.text("#dispatchers h3") == "web default-dispatcher"
    assert page.text("#lab h3") == "" and page.count("#lab .row") == 3
    page.burst(300)
    page.see(row("web"), "Threads 200 of 200", "Queue 20 of 20", "80 rejected")
    page.see(row("main"), "In use 10 of 10", "Waiters 190")
    page.see(NEWEST, "300 requests", "80 × 503 queue-full", "220 × open")
    page.see(SENTENCE, "Connection pool main is the bottleneck: 190 threads wait for its 10 conn")
    assert page.text("#way-stops h3") == "Route /orders/{id} Dispatcher web Connection pool main"
    page.see("#way .bottleneck", "main")

    page.driver.refresh()  # The load is the node's, and outlasts the page.
    page.see(NEWEST, "begun elsewhere", "220 × open", '{"route":"/orders/1","burst":300}')
    page.see("#stop", "Stop 1 load")
    page.find("#stop").click()
    page.see("#activity", "stopped 1 load", "Stopped: 300 requests", "220 × cancelled")
    node.wait_for_dispatcher("web", submitted=300, rejected=80, cancelled=220, wasted=0)
    page.see("#way-stops", "disconnected")
    page.driver.refresh()  # The panel then covers all of the route's requests.
    page.see("#way-stops", "27% errors 73% disconnected")


def test_a_slow_dependency_fills_the_threads_and_a_bulkhead_empties_them(serve, visit):
    node = serve({
        "dispatchers": {"web": {"threads": 30, "queue": 0}},
        "dependencies": {"pay": {"latency": "20ms"}},
        "routes": {"/checkout": {"dispatcher": "web", "work": [{"request": "pay"}]}},
    })
    page = visit(node)
    page.submit("#send", rate="50")
    page.see(SENTENCE, "No bottleneck", "is spent at dependency pay")
    page.find("#send [name=slider]").send_keys(Keys.RIGHT)
    page.see("#activity", "75 a second to /checkout", "stopped 1 load")
    assert [(load["rate"], load["running"]) for load in loads(node)] == [
        ("50/s", False), ("75/s", True)]

    page.retune("Slow pay", latency="2s")
    page.see(SENTENCE, "Dependency pay is the bottleneck: it holds 30 of web’s 30 busy threads")
    page.retune("Bulkhead for pay")
    page.see(row("web"), "Threads 10 of 30")
    page.see(row("pay"), "Calls 10 of 10", "Refused at once")
    page.see(SENTENCE, "Dependency pay", "most recently because no connection to the dependency")
    page.see("#activity", "× 503 dependency-busy", "in dependencies")


def test_each_target_has_one_rate_and_stop_ends_all_that_came_before_it(serve, visit):
    node = serve({"routes": {"/a": {}, "/b": {}}})
    page = visit(node)
    page.choose("#way-route", "/health")

    def running():
        return [(load["route"], load["rate"]) for load in loads(node) if load["running"]]

    page.submit("#send", target="/a", rate="1", burst="")
    page.see(NEWEST, "1 a second to /a", "Running")
    page.submit("#send", target="/b")
    page.see(NEWEST, "1 a second to /b", "Running")
    page.choose("#send [name=target]", "/a")
    page.find("#send [name=slider]").send_keys(Keys.RIGHT)
    page.see(NEWEST, "Stop load 1", "stopped 1 load")
    assert running() == [("/b", "1/s"), ("/a", "2/s")]
    assert page.value("#way-route") == "/health"

    page.evaluate("[...Array(20)].forEach(() => arguments[0].click())", page.find("#release"))
    wait_until(lambda: page.text("#activity").count("released 0") == 20, "twenty more entries")
    page.see("#activity", "1 a second to /b", "2 a second to /a")
    assert page.count("#activity li") == 22

    page.hold_requests("POST")
    page.find("#send [name=slider]").send_keys(Keys.RIGHT * 3)
    page.see(NEWEST, "5 a second to /a", "Waiting for the reply")
    page.find("#stop").click()
    page.find("#send [name=slider]").send_keys(Keys.RIGHT)
    page.release_requests()
    page.burst(3, rate="")  # It takes its turn after all of those.
    page.see(NEWEST, "3 × 200")
    assert running() == []
    assert [load["rate"] for load in loads(node)] == ["1/s", "1/s", "2/s", "5/s", None]

    page.click_again("#send-burst")
    page.click_again('[aria-label="Hold one request on lab-abort"]')
    page.burst(1, target="/dispatch/lab-abort", sleep="200mss")
    page.see(NEWEST, "400 bad-request", "sleep: '200mss' is not valid")
    assert len(loads(node)) == 5


def test_stop_drops_an_overfill_that_is_still_counting_the_places(serve, visit):
    node = serve({"routes": {"/a": {}}})
    page = visit(node)
    page.see(ABORT, "Threads 0 of 2")
    page.evaluate("[...arguments].forEach(button => button.click())",
                  page.find('[aria-label="Overfill lab-abort"]'), page.find("#stop"))
    page.see("#activity", "stopped 0 loads")
    page.press("Retune lab-abort")  # It reads the state after Overfill has.
    page.see("#retune", "lab-abort")
    page.find("#retune-cancel").click()
    page.burst(3, target="/a", rate="")  # It takes its turn after any load of Overfill's.
    page.see(NEWEST, "3 × 200")
    assert [load["route"] for load in loads(node)] == ["/a"]


def test_the_bottleneck_counts_only_threads_that_are_busy_and_its_own(serve, visit):
    node = serve({
        "dispatchers": {"web": {"threads": 2, "maxThreads": 50, "queue": 9},
                        "batch": {"threads": 5, "queue": 0}},
        "dependencies": {"pay": {"latency": "25s", "timeout": "30s"}},
        "routes": {"/buy": {"dispatcher": "web", "work": [{"sleep": "25s"}, {"request": "pay"}]},
                   "/bill": {"dispatcher": "batch", "work": [{"request": "pay"}]}},
    })
    page = visit(node)
    page.burst(5, target="/bill")
    page.see(SENTENCE, "Dependency pay is the bottleneck: it holds 5 of batch’s 5 busy threads")
    page.burst(3, target="/buy")
    page.see(SENTENCE, "Dispatcher web is the bottleneck: 1 task waits for its 2 busy threads")
    page.choose("#way-route", "/bill")
    page.see(SENTENCE, "Dependency pay is the bottleneck: it holds 5 threads across the node")
    page.choose("#way-route", "/buy")
    page.find("#stop").click()
    page.see("#way-stops", "/buy", "100% disconnected")
    assert "errors" not in page.text("#way-stops")


def test_the_way_of_requests_from_elsewhere_has_their_percentiles_and_waits(serve, visit):
    node = serve({
        "dispatchers": {"web": {"threads": 4, "queue": 0, "adaptive": {"initial": 7, "max": 7}}},
        "routes": {"/idle": {}, "/stock": {"dispatcher": "web", "work": [{"cached": {
            "cache": "prices", "ttl": "0s",
            "work": [{"withLock": {"lock": "shelf", "work": [{"sleep": "200ms"}]}}]}}]}},
    })
    page = visit(node)
    page.see(SENTENCE, "No request has come this way yet")
    replies = [request.reply().json() for request in [node.send("/stock") for _ in range(4)]]
    times = sorted(reply["queueMs"] + reply["runMs"] for reply in replies)
    page.see(row("shelf"), "4 acquired")
    page.see(row("prices"), "4 misses")
    page.see(row("web"), "Adaptive limit 7")
    page.see("#way-stops", "/stock", "Adaptive limit 7", "Cache prices", "Lock shelf")
    page.see(SENTENCE, "Lock shelf", "the bottleneck", "waited")
    page.choose("#way-route", "/idle")
    page.see(SENTENCE, "No request")
    page.choose("#way-route", "/stock")
    page.see("#way-period", "its last 4 requests")

    def milliseconds(label):
        number, unit = re.search(rf"{label} ([\d.]+) (m?s)", page.text("#way")).groups()
        return float(number) * (1000 if unit == "s" else 1)

    assert milliseconds("p50") == pytest.approx(times[1], rel=0.04)
    assert milliseconds("p99") == pytest.approx(times[3], rel=0.04)
    waited = node.state()["locks"]["shelf"]["wait"]["seconds"]
    assert milliseconds("waiting for shelf") == pytest.approx(1000 * waited / 4, rel=0.04)


def test_each_command_shown_does_what_its_action_did(serve, visit):
    config = {"dispatchers": {"web": {"threads": 2, "queue": 3}},
              "dependencies": {"pay": {"errors": "100%"}},
              "routes": {"/pay/{id}": {"work": [{"request": "pay"}]}}}
    clicked, replayed = serve(config), serve(config)
    page = visit(clicked)

    def effects(node):
        state = node.state()
        ledger = "settings submitted queued running completed failed rejected cancelled".split()
        tally = "route burst rate duration timeout state requests open statuses reasons".split()
        return (state["held"], state["dependencies"]["pay"]["settings"],
                [[state["dispatchers"][name][key] for key in ledger]
                 for name in ("web", "default-dispatcher")],
                [[load[key] for key in tally] for load in loads(node)])

    for act, outcome in [
        (lambda: page.press("Hold one request on web"), "1 × open"),
        (lambda: page.press("Overfill web"), "1 × 503"),
        (lambda: page.find("#release").click(), "released 5"),
        (lambda: page.burst(7, target="/pay/{id}"), "7 × 500 dependency-failed"),
        (lambda: page.submit("#send", rate="40", duration="250ms"), "10 × 500"),
        (lambda: page.retune("Retune web", threads="3", queue="1"), "applied"),
        (lambda: page.burst(9, target="/dispatch/web", sleep="20s"), "5 × 503"),
        (lambda: page.find("#send-stop").click(), "stopped 1 load"),
        (lambda: page.retune("Slow pay"), "applied"),
        (lambda: page.retune("Bulkhead for pay"), "applied"),
    ]:
        before = effects(replayed)
        act()
        page.see(NEWEST, outcome)
        assert "200 OK" in run_command(shown_command(page).replace(clicked.url, replayed.url))
        wait_until(lambda: (effects(clicked), effects(replayed)), f"the same as at {outcome}",
                   holds=lambda both: both[0] == both[1] != before)


def test_replies_and_refusals_say_what_caused_them(serve, visit, postgres, tmp_path):
    node = serve({
        "dispatchers": {"default-dispatcher": {"threads": 1, "queue": 0}},
        "pools": {"down": {"size": 1, "url": f"host={tmp_path}"}},
        "dependencies": {"pay": {"errors": "100%", "breaker": {"window": 1}}},
        "routes": {"/degrades": {"work": [{"request": {"dependency": "pay", "onFailure": []}}]},
                   "/down": {"work": [{"sql": "select 1", "pool": "down"}]},
                   "/leaks": {"work": [{"leakConnection": "main"}]}},
    }, database=postgres)
    page = visit(node)
    page.see(row("pay"), "Breaker closed")
    page.burst(1, target="/degrades")
    page.see(NEWEST, "1 × 200 degraded the request to the dependency failed")
    page.see("#way-stops", "100% degraded", "Breaker open")
    assert (node.get("/down").status, node.get("/leaks").status) == (503, 200)
    page.see(row("down"), "1 refused", "the database is unavailable")
    page.see(row("main"), "1 leaked")
    page.burst(5, target="/dispatch/lab-blocking-dispatcher", hold=True)
    page.see(NEWEST, "1 × 503 queue-full", "on default-dispatcher")
    page.see(row("lab-blocking-dispatcher"), "503 if default-dispatcher, the sender, is full too")
    page.find("#stop").click()


def test_a_stuck_route_and_a_slow_probe_starve_nothing(serve, visit, postgres):
    node = serve({"routes": {"/stuck": {}}}, database=postgres)
    held = hold(node, "default-dispatcher", running=2)
    page = visit(node)
    page.burst(7, target="/stuck")
    page.see(NEWEST, "7 × open")
    page.choose_probe("/async/contention")
    page.submit("#probe", sleep="10s")
    page.submit("#probe")
    page.see(row("lab-coordinator"), "Threads 1 of 100")
    page.find("#release").click()
    assert {request.reply().status for request in held} == {200}
    page.see("#activity", "released 2", "7 × 200")
    page.driver.refresh()
    node.wait_for_dispatcher("lab-coordinator", cancelled=1, running=0)


def test_it_keeps_up_while_every_dispatcher_is_full(serve, visit):
    node = serve({"dispatchers": {"default-dispatcher": {"queue": 0},
                                  "lab-coordinator": {"threads": 1}}})
    held = [*hold(node, "default-dispatcher", 2), *hold(node, "lab-coordinator", 1),
            *hold(node, "lab-abort", 2, 1), *hold(node, "lab-blocking-dispatcher", 2, 1)]
    page = visit(node)
    assert page.text("#dispatchers .badge") == "Full Full Full Full"
    node.get("/dispatch/lab-abort")
    page.see(ABORT, "Overflow 1 rejected")
    page.choose_probe("/async/cpu")
    page.submit("#probe")
    page.see(NEWEST, "503 coordinator-busy")
    page.find("#release").click()
    assert {request.reply().status for request in held} == {200}


def test_connections_and_their_waiters_and_retuning_a_pool(serve, visit, postgres):
    node = serve({"dispatchers": {"wide": {"threads": 4, "queue": 0}}}, database=postgres)
    page = visit(node)
    queries = [node.send("/dispatch/wide?pgSleep=25s") for _ in range(3)]
    page.see(row("main"), "In use 2 of 2", "Waiters 1, no limit")
    page.press("Retune connection pool main")
    page.submit("#retune", size="3", maxWaiters="0")
    page.see(row("main"), "In use 3 of 3", "Waiters 0 of 0")
    page.see(row("main"), "Refused at once if no connection is free")
    page.burst(1, target="/dispatch/wide", pgSleep="1ms", sleep="")
    page.see(NEWEST, "503 pool-full")
    page.see(row("main"), "Overflow 1 refused", "every connection is in use")
    page.see("#waits ul", "for a connection")
    for query in queries:
        query.disconnect()


def test_retuning_sends_what_changed_and_shows_a_refusal(serve, visit):
    node = serve()
    page = visit(node)
    page.press("Retune lab-abort")
    page.submit("#retune", threads="lots")
    page.see("#retune-error", "threads: 'lots' is not valid")
    assert page.count("[aria-invalid=true]") == page.count("[name=threads][aria-invalid=true]") == 1
    page.submit("#retune", threads=" 4 ", policy="fallback", fallback="default-dispatcher")
    page.see(ABORT, "Threads 0 of 4", "Goes to default-dispatcher")
    page.see(NEWEST, "--data-raw",
             """'{"threads":4,"maxThreads":4,"policy":"fallback","fallback":"default-""")
    assert page.text("#retune") == ""

    page.press("Retune lab-abort")
    page.fill("#retune", threads="1")
    generation, entries = node.state()["generation"], page.count("#activity li")
    ActionChains(page.driver).double_click(page.find("#retune button")).perform()
    page.see(ABORT, "Threads 0 of 4", "1 core")
    assert (node.state()["generation"] - generation, page.count("#activity li") - entries) == (1, 1)


def test_retuning_nested_settings_shares_and_times(serve, visit):
    node = serve({"dependencies": {"pay": {"retry": {"attempts": 2}}}})
    page = visit(node)
    page.press("Retune dependency pay")
    page.submit("#retune", errors="5%", latency="{distribution: exponential, mean: 80 ms}",
                breaker=True, **{"breaker.window": "0", "retry.when": "[timeout]"})
    page.see("#retune-error", "breaker.window: '0' is not valid")
    assert page.count('[name="breaker.window"][aria-invalid=true]:focus') == 1
    page.submit("#retune", **{"breaker.window": "5"})
    page.see(row("pay"), "Breaker closed", "Takes about 80ms; 5% fail")
    pay = settings(node, "dependencies", "pay")
    assert (pay["latency"], pay["breaker"]["window"]) == (
        {"distribution": "exponential", "mean": "80ms"}, 5)
    assert (pay["retry"]["attempts"], pay["retry"]["when"]) == (2, ["timeout"])
    page.retune("Retune dependency pay", retry=True)
    assert settings(node, "dependencies", "pay") == pay | {"retry": None}

    page.retune("Retune lab-abort", codel=True, adaptive=True, **{"adaptive.max": "9"})
    page.see(ABORT, "Adaptive limit 9", "CoDel")


def test_after_an_apply_that_timed_out_the_old_value_is_sent(serve, visit):
    node = serve()
    page = visit(node)
    page.press("Retune lab-abort")
    page.fill("#retune", queue="7")
    node.send_signal(signal.SIGSTOP)
    try:
        page.submit("#retune")
        page.see("#retune-error", "may or may not have been made")
    finally:
        node.send_signal(signal.SIGCONT)
    page.submit("#retune", queue="1")
    page.see(NEWEST, "applied", """--data-raw '{"queue":1}'""")


def test_probes_are_run_from_the_description_and_open_with_a_sentence(serve, visit, postgres):
    node = serve(database=postgres)
    page = visit(node, width=1280)
    n = 2345677  # the sum has more digits than a JavaScript number keeps
    cases = [
        ("abort", {"threads": "3"}, "503 With 3 tasks running and 1 queued, task 5 was rejected",
         "When full Running 3 Queued 1"),
        ("pekko", {}, "task 4 ran on its submitter’s thread", "Most running at once 3"),
        ("placement", {}, "ran on default-dispatcher-1", "Running while held 1 1"),
        ("cpu", {"n": str(n)}, "ran on lab-blocking", f"Result {n * (n + 1) * (2 * n + 1) // 6}"),
        ("contention", {"sleep": "200ms"}, "A light task took up to", "Shared Dedicated"),
        ("connection-pool", {"sleep": "100ms"}, "waited for a connection", "Connections in use"),
        ("policies", {"tasks": "3"}, "abort refused task 3", "discard-oldest tasks 1, 3 – task 2"),
        ("batch", {"tasks": "2000"}, "1,004 of 2,000 records were written", "Reported lost 996"),
        ("limit", {"variant": "nested"}, "Deadlock 10 tasks held every permit", "Deadlocked yes"),
        ("permits", {}, "All 3 permits were free again", "normal 3 2"),
        ("script", {}, "After 4 steps, the script left task 2 running", "Step Threads Running"),
    ]
    probes = {each["path"] for each in node.get("/").json()["endpoints"] if "async" in each["path"]}
    assert set(page.evaluate("[...document.all['probe-path']].map(each => each.value)")) == probes
    assert {f"/async/{name}" for name, *_ in cases} == probes
    for name, values, sentence, figures in cases:
        page.choose_probe(f"/async/{name}")
        page.submit("#probe", **values)
        page.see(f"{NEWEST} .result > :first-child", sentence)
        page.see(f"{NEWEST} table", figures)
    assert page.evaluate("""[...document.querySelectorAll('.table')]
        .filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)""") == []
    assert len(json.loads(run_shown_command(page).partition("\n\n")[2])["states"]) == 4

    page.fill("#probe", body="{edited")
    page.choose_probe("/async/cpu")
    page.choose_probe("/async/script")
    assert page.value("#probe textarea") == "{edited"


def test_text_stays_text_in_the_page_and_in_its_commands(serve, visit):
    markup = "<img/src=x>'\"$(false)`"
    node = serve({"routes": {f"/{markup}/{{id}}": {"dispatcher": "constructor"}},
                  "dispatchers": {"constructor": {"threads": 1, "queue": 0}}}, name=markup)
    page = visit(node)
    page.see("#node", markup)
    page.burst(1, target=f"/{markup}/{{id}}")
    page.see(NEWEST, markup, "1 × 200 ran")
    page.see("#way-stops", markup, "constructor")
    run_shown_command(page)
    node.wait_for_dispatcher("constructor", completed=2)

    page.find("#lab summary").click()
    page.press("Retune lab-abort")
    page.submit("#retune", policy="fallback", fallback=markup)
    page.see("#retune-error", markup)
    assert markup in json.loads(run_shown_command(page).partition("\n\n")[2])["detail"]
    assert page.count("img") == 1


def test_prod_asks_for_the_token_and_never_shows_it(serve, visit):
    token = "s3crét"
    node = serve(mode="prod", env={"SPILLWAY_ADMIN_TOKEN": token})
    page = visit(node)
    held = hold(node, "lab-abort", running=1)
    page.press("Retune lab-abort")
    page.see("#token", "needs the admin token")
    page.type("guess", Keys.ENTER)
    page.see("#token", "That is not the token")
    page.type(f"{token} ", Keys.ENTER)
    page.see("#retune", "Retune lab-abort")
    page.type(Keys.ENTER)
    page.see("#retune", "Nothing has been changed")
    assert node.state()["held"] == 1
    page.submit("#retune", queue="5")
    page.see(NEWEST, "applied")
    assert token not in page.driver.page_source
    assert "200 OK" in run_shown_command(page, SPILLWAY_ADMIN_TOKEN=token)
    page.find("#release").click()
    page.see(NEWEST, "released 1")
    assert held[0].reply().status == 200

    page.submit("#send", rate="1", target="/dispatch/lab-abort", sleep="")
    page.see(NEWEST, "Running")
    page.press("Retune lab-abort")
    page.fill("#retune", queue="6")
    node.kill()  # A drain would end the load first.
    node.env["SPILLWAY_ADMIN_TOKEN"] = "changed"
    node.start()
    page.see(NEWEST, "Last seen", "no longer has the right")
    assert page.text("#stop") == "Stop"
    page.submit("#retune")
    page.see("#token", "needs the admin token")
    page.type("changed", Keys.ENTER)
    page.see(ABORT, "Queue 0 of 6")

    node = serve()
    page = visit(node)
    page.hold_requests("POST")
    page.find("#release").click()
    page.see(NEWEST, "Waiting for the reply")
    node.stop()
    node.mode, node.env["SPILLWAY_ADMIN_TOKEN"] = "prod", token
    node.start()
    page.release_requests()
    page.see("#token", "needs the admin token")
    page.type(token, Keys.ENTER)
    page.see(NEWEST, "released 0", "$SPILLWAY_ADMIN_TOKEN")

    visit(serve(mode="prod")).see("#notices", "has no SPILLWAY_ADMIN_TOKEN")


def test_it_follows_a_reload_a_drain_a_stop_and_a_restart(serve, visit):
    node = serve({"dispatchers": {"old": {"threads": 1, "queue": 0}}})
    page = visit(node)
    held = hold(node, "old", running=1)
    node.write_config({"server": {"drainDelay": "1m"}, "routes": {"/new": {}}})
    page.see("#retiring", "old")
    page.see("#send select", "/new")
    assert page.count(row("old")) == 0
    release(node, held)

    node.get("/health")
    node.send_signal(signal.SIGTERM)
    page.see("#status", "Draining")
    page.see("#outcomes ul", "completed 1")
    node.stop()
    page.see("#notices", "The server is not answering")
    page.press("Overfill lab-abort")
    page.see(NEWEST, "Overfill lab-abort", "the server did not answer")
    node.write_config({})
    node.start()
    page.see("#status", "Live")
    assert page.text("#notices") == ""
    page.see("#outcomes ul", "completed 1", "no figures for")
    assert page.count("path.gap") == 2
    page.press("Hold one request on lab-abort")
    page.see("#release", "1 held")
    page.find("#release").click()
    page.see("#outcomes ul", "completed 2")  # the counters began again, and the chart did not


def test_behind_a_balancer_it_keeps_to_one_node_and_says_so(serve, visit):
    queues = {"one": "11", "two": "22"}
    nodes = [serve({"dispatchers": {"lab-abort": {"queue": queue}}}, name=name,
                   env={"SPILLWAY_ADMIN_TOKEN": "s3cret"}) for name, queue in queues.items()]
    with HAProxy(nodes) as balancer:
        page = visit(balancer)
        page.see("#notices", "Several nodes answer")
        shown = page.text("#node").split()[0]
        page.press("Retune lab-abort")
        page.see("#token", "needs the admin token")
        page.type("s3cret", Keys.ENTER)
        for _ in range(4):
            page.see("#retune", f"the settings of {shown}")
            assert page.value("#retune [name=queue]") == queues[shown]
            page.find("#retune-cancel").click()
            page.press("Retune lab-abort")
        page.see("#retune", f"the settings of {shown}")
        page.find("#retune-cancel").click()

        page.submit("#send")
        page.see(NEWEST, "Not sent", "Several nodes answer")
        for node in nodes:
            assert node.get("/admin/load", {"Authorization": "Bearer s3cret"}).json()["loads"] == []
        nodes[list(queues).index(shown)].stop()
        page.see("#notices", f"Only other nodes than {shown} are answering")


def test_the_keyboard_is_enough(serve, visit):
    page = visit(serve())

    def tab_to(label):
        for _ in range(50):
            page.type(Keys.TAB)
            if label in page.focused():
                return
        pytest.fail(f"Tab never reached {label}")

    tab_to("Hold one request on default-dispatcher")
    page.type(Keys.ENTER)
    page.see(row("default-dispatcher"), "Threads 1 of 2")
    page.type(Keys.SPACE)  # the focus has outlasted the redraw
    page.see(row("default-dispatcher"), "Threads 2 of 2")
    tab_to("Retune default-dispatcher")
    page.type(Keys.ENTER)
    page.see("#retune", "Retune default-dispatcher")
    page.type(Keys.END, Keys.BACKSPACE, "5", Keys.ENTER)
    page.see(row("default-dispatcher"), "Threads 2 of 5")
    assert page.focused() == "Retune default-dispatcher"
    tab_to("Release")
    page.type(Keys.ENTER)
    page.see(NEWEST, "released 2")


def luminance(colour):
    red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3])
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_a_narrow_screen_in_light_and_dark(serve, visit):
    name = "n" * 64
    node = serve({"dispatchers": {name: {"threads": 32, "queue": 1000000}}}, name="host" * 30)
    page = visit(node, width=320)
    page.burst(1000, hold=True)
    page.see("header", "Stop 1 load", "Release 1,000 held")
    page.choose_probe("/async/script")
    page.submit("#probe")
    page.see(NEWEST, "After 4 steps")
    assert page.evaluate("""[...document.querySelectorAll('body *:not(.table *)')]
        .filter(each => each.getBoundingClientRect().right > 320).map(each => each.outerHTML)
    """) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.find("#stop").click()
    for scheme in "light", "dark":
        page.emulate(320, 700, scheme)
        style = "getComputedStyle(document.querySelector(arguments[0]))[arguments[1]]"
        ground = luminance(page.evaluate(style, ".stage", "backgroundColor"))
        assert (ground < 0.5) == (scheme == "dark")
        for text in ".stage b", ".stage small":
            darker, lighter = sorted([ground, luminance(page.evaluate(style, text, "color"))])
            assert (lighter + 0.05) / (darker + 0.05) > 4.5
