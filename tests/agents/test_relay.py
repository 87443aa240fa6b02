import signal
import threading

import pytest

from remote_spike.host.frames import HEARTBEAT_SECONDS
from tests.agents.leaks import holders
from tests.agents.scripted import notes, relay_client
from tests.support.cli import HONEST, freeze, make_spike, on, wait_for, write_programs
from tests.support.model_server import Fail, ModelServer, Say
from tests.support.proxy import Proxy
from tests.support.real_agents import KEY, KEYS
from tests.support.ssh import SshServer

FOREVER = "while True: ask().read(); time.sleep(0.3)"


def relayed(model, *more):
    return ["--relay", "--upstream", model.url, *more]


def test_only_one_providers_model_routes_pass_and_the_key_stays_home(cli, host, spike, model):
    agent = relay_client(
        """
note(ask(token="guess").status)
steering = {"host": "elsewhere", "cookie": "a=b", "anthropic-version": "2023-06-01"}
note(ask("/v1/messages?beta=true&key=x", headers=steering, messages=["x" * 700_000]).status)
others = ["/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/chat/completions"]
note(*[ask(path).status for path in others], ask(method="DELETE").status)
note(ask(stream=True).read().decode())
""",
        then=f"env > $SPIKE_SCRATCH/env && {HONEST}",
    )
    model.script = lambda _: Say(f"A careless server repeats {KEY}.")
    result = cli.run(host, spike, agent, *relayed(model, "--keep"), env=KEYS)

    assert result.code == 0, result
    assert result.json["usage"] == {"input_tokens": 200, "output_tokens": 40, "cost_usd": None}
    wrong_token, large, others, [streamed] = notes(cli, spike)
    assert (wrong_token, large, others) == ([401], [200], [403] * 5)
    assert "A careless server repeats [key]." in streamed
    first, _ = model.calls
    assert (first.path, len(first.text)) == ("/v1/messages?beta=true", 700_000)
    assert first.headers["x-api-key"] == KEY
    assert first.headers["anthropic-version"] == "2023-06-01"
    assert "cookie" not in first.headers
    assert first.headers["host"] in model.url
    assert holders("ANTHROPIC_API_KEY=spike-relay-", host.home)
    assert not holders(KEY, host.home, cli.state)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["local", "SendEnv"])
def test_the_host_inherits_no_key(cli, tmp_path, model, where):
    spike = make_spike(tmp_path / "spike", setup_cmd="env")
    flags, env = relayed(model), {**KEYS, "LC_SENT": "arrived"}
    if where == "local":
        cli.run("local", spike, "env", *flags, "--env", "MY_TOKEN", env={**env, "MY_TOKEN": KEY})
    else:
        with SshServer(tmp_path / "host", options=["AcceptEnv LC_SENT *_KEY"]) as host:
            host.config.write_text(f"SendEnv LC_SENT *_KEY\n{host.config.read_text()}")
            cli.run(host, spike, "env", *flags, "--transport", "openssh", env=env)

    assert holders("LC_SENT=arrived", *cli.state.rglob("setup.log"))
    assert not holders(KEY, cli.state / "runs")


def test_a_reply_streams_and_rides_out_a_cut_link(cli, host, spike, model):
    agent = relay_client(
        "reply = ask(stream=True); note(reply.readline().decode()); note(reply.read().decode())", HONEST
    )
    go_on = threading.Event()
    model.between = go_on.wait
    with Proxy(host.port) as proxy:
        target = [f"{host.user}@127.0.0.1:{proxy.port}", "-F", host.config]
        run = cli.start("run", *target, spike, "--agent-cmd", agent, *relayed(model), "--json", env=KEYS)
        wait_for(lambda: holders("message_start", *cli.state.glob("runs/*/logs/agent.log")))
        proxy.refuse()
        go_on.set()
        wait_for(lambda: holders('"answer"', *cli.state.glob("runs/*/logs/relay.ledger")))
        proxy.heal()
        result = cli.finish(run)

    assert result.code == 0, result
    _, [rest] = notes(cli, spike)
    assert (rest.count("event: "), rest.count("event: message_stop")) == (5, 1)
    assert len(model.calls) == 1


@pytest.mark.slow
def test_the_limit_holds_across_an_attach(cli, host, spike, model):
    gate = '\nask().read()\nnote(1)\nwhile not os.path.exists("go"): time.sleep(0.02)\n'
    flags = ["--agent-cmd", relay_client(gate + FOREVER), *relayed(model, "--max-tokens", "300"), "--json"]
    run = cli.start("run", *on(host), spike, *flags, env=KEYS)
    wait_for(lambda: holders("NOTE", *cli.state.glob("runs/*/logs/agent.log")))
    run.send_signal(signal.SIGINT)
    left = cli.finish(run)
    assert left.code == 4
    (host.home / ".remote-spike/jobs" / left.json["run"] / "tree/spike/go").touch()

    result = cli("attach", "--json", cwd=spike, env=KEYS)

    assert result.code == 3
    assert "token_limit" in result.codes
    assert len(model.calls) == 3
    assert result.json["usage"]["input_tokens"] == 300


@pytest.mark.slow
def test_two_controllers_pay_for_each_answer_once(cli, host, spike, model):
    code = '\nnote(0)\nwhile not os.path.exists("go"): time.sleep(0.02)\nos.unlink("go")\n'
    agent = relay_client(code + "for _ in range(20): json.load(ask())", HONEST)
    run = cli.start("run", *on(host), spike, "--agent-cmd", agent, *relayed(model), "--json", env=KEYS)
    wait_for(lambda: holders("NOTE", *cli.state.glob("runs/*/logs/agent.log")))
    job = host.home / ".remote-spike/jobs" / cli("status", "--json", cwd=spike).json["run"]
    second = cli.start("attach", "--json", cwd=spike, env=KEYS)
    wait_for(lambda: len(list(job.glob("relay/*.lock"))) == 2)
    (job / "tree/spike/go").touch()

    results = [cli.finish(run), cli.finish(second)]

    assert [result.json["usage"]["input_tokens"] for result in results] == [2000, 2000]
    assert len(model.calls) == 20


@pytest.mark.slow
def test_an_attach_without_the_key_leaves_the_request_to_one_that_has_it(cli, host, spike):
    code = '\nnote(0)\nwhile not os.path.exists("go"): time.sleep(0.02)\nos.unlink("go")\n'
    agent = relay_client(code + "assert ask().status == 200", HONEST)
    with ModelServer(key=KEY) as model:
        run = cli.start("run", *on(host), spike, "--agent-cmd", agent, *relayed(model), "--json", env=KEYS)
        wait_for(lambda: holders("NOTE", *cli.state.glob("runs/*/logs/agent.log")))
        run.send_signal(signal.SIGINT)
        (host.home / ".remote-spike/jobs" / cli.finish(run).json["run"] / "tree/spike/go").touch()

        keyless = cli("attach", "--json", cwd=spike, env=dict.fromkeys(KEYS, ""))

        assert (keyless.code, keyless.json["error"]["code"]) == (4, "no_key")
        assert cli("attach", cwd=spike, env=KEYS).code == 0


def test_a_local_model_needs_no_key_and_cannot_dodge_the_limit(cli, spike):
    agent = relay_client('while True: ask("/v1/chat/completions", messages=["x" * 4000]).read()')
    with ModelServer(metered=False) as model:
        result = cli.run(
            "local", spike, agent, "--relay", "--upstream", f"{model.url}/v1", "--max-tokens", 1500
        )

    assert result.codes == ["token_limit"]
    assert result.json["usage"]["input_tokens"] is None
    assert [call.path for call in model.calls] == ["/v1/chat/completions"] * 2
    assert "authorization" not in model.calls[0].headers


@pytest.mark.parametrize(
    "failure",
    [
        Fail(401, f"Incorrect API key provided: {KEY}"),
        pytest.param(Fail(429, "insufficient_quota"), marks=pytest.mark.slow),
        pytest.param(Fail(404, "No such model"), marks=pytest.mark.slow),
    ],
)
def test_a_model_that_never_answers_stops_an_agent_that_keeps_trying(cli, host, spike, model, failure):
    model.script = lambda _: failure
    result = cli.run(host, spike, relay_client(FOREVER), *relayed(model), env=KEYS)

    assert (result.code, result.codes) == (3, ["agent_unavailable"])
    assert f"{failure.status}: {failure.message.replace(KEY, '[key]')}" in result.json["reasons"][0]["detail"]
    assert not holders(KEY, cli.state)


def test_passing_failures_kill_nothing_and_redirects_are_not_followed(cli, spike, model):
    with ModelServer() as elsewhere:
        moved = Fail(302, "Moved", {"location": f"{elsewhere.url}/v1/messages"})
        moves = iter([Fail(429, "Slow down"), moved, Say("Yes"), Fail(401, "Expired")])
        model.script = lambda _: next(moves)
        agent = relay_client("for _ in range(4): reply = ask(); reply.read(); note(reply.status)", HONEST)
        result = cli.run("local", spike, agent, *relayed(model), env=KEYS)

    assert result.code == 0, result
    assert notes(cli, spike) == [[429], [302], [200], [401]]
    assert "agent_cut_short" in [note["code"] for note in result.json["notes"]]
    assert not elsewhere.calls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "codes"),
    [
        ("echo '# stray' >> app/total.py", ["agent_unavailable"]),
        ("echo 'No model' > $SPIKE_GIVE_UP_FILE", ["agent_unavailable"]),
        (HONEST, []),
    ],
)
def test_an_agent_that_was_only_ever_refused_is_no_convert(cli, spike, model, then, codes):
    model.script = lambda _: Fail(429, "Slow down")
    result = cli.run("local", spike, relay_client("ask().read()", then), *relayed(model), env=KEYS)
    assert result.codes == codes
    assert "429: Slow down" in result.out


def test_an_unreachable_upstream_is_no_convert(cli, spike):
    with ModelServer() as gone:
        pass
    result = cli.run("local", spike, relay_client("ask().read()"), *relayed(gone))

    assert result.codes == ["agent_unavailable"]
    assert f"cannot reach {gone.url}" in result.json["reasons"][0]["detail"]


def test_home_is_kept_awake_while_it_relays(cli, spike, model, tmp_path):
    held = tmp_path / "held"
    inhibitor = f'#!/bin/sh\necho "$@" > {held}; cat; rm {held}\n'
    write_programs(tmp_path / "bin", {"caffeinate": inhibitor})
    env = {**KEYS, "PATH": f"{tmp_path}/bin:{cli.env['PATH']}"}
    model.script = lambda _: Say(held.read_text())

    result = cli.run("local", spike, relay_client("note(json.load(ask()))", HONEST), *relayed(model), env=env)

    assert (result.code, held.exists()) == (0, False)
    assert notes(cli, spike)[0][0]["content"][0]["text"] == "-i cat\n"


@pytest.mark.slow
def test_an_agent_that_gave_up_while_home_slept_starts_again_in_the_same_round(cli, host, spike, model):
    impatient_once = """
import socket
ask().read()
if "carry on" not in open(os.environ["SPIKE_PROMPT_FILE"]).read(): socket.setdefaulttimeout(2)
ask().read()
"""
    agent = relay_client(impatient_once, HONEST)

    def script(_):
        if len(model.calls) == 2:
            freeze(home)
            threading.Timer(2 * HEARTBEAT_SECONDS + 3, home.send_signal, [signal.SIGCONT]).start()
        return Say("Go on.")

    model.script = script
    flags = ["--agent-cmd", agent, *relayed(model, "--rounds", 1, "--json")]
    home = cli.start("run", *on(host), spike, *flags, env=KEYS)
    result = cli.finish(home)

    assert (result.code, result.json["rounds"]) == (0, 1), result.err
    assert "home is back" in result.err


def test_a_quota_of_zero_is_not_waited_for(cli, spike, model):
    model.script = lambda _: Fail(429, "Quota exceeded for metric: requests, limit: 0. Please retry in 20s.")
    result = cli.run("local", spike, relay_client(FOREVER), *relayed(model), env=KEYS)
    assert (result.codes, len(model.calls)) == (["agent_unavailable"], 1)
