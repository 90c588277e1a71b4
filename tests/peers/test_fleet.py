"""Shipping and collecting, through real NATS servers."""

import base64
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import threading

import callseal
import pytest
from conftest import BINARY, ROOT, wait_until
from nats_cluster import Client, Cluster


def record(recorder, calls, text="x"):
    for number in range(calls):
        with recorder.call("count", {"number": number, "text": text}) as call:
            call.result = number


def text_of(ledger):
    """Under the readers' lock, so that no segment is closed meanwhile."""
    if not ledger.exists():
        return b""
    lock = os.open(ledger, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_SH)
    text = b"".join(path.read_bytes() for path in sorted(ledger.glob("ledger*.jsonl")))
    os.close(lock)
    return text


def sealed(ledger):
    return re.sub(rb'(,"hmac_sig":"[0-9a-f]{64}"),"body":.*', rb"\1}", text_of(ledger))


def mirror_of(scratch, ledger, mirrors="mirrors"):
    ledger_id = json.loads(text_of(ledger).split(b"\n")[0])["ledger_id"]
    return next(scratch.root.glob(f"{mirrors}/*.{ledger_id}"), scratch.root / "none")


def holds(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


class Fleet:
    """The collector has a home of its own, and so none of the hosts' keys."""

    def __init__(self, scratch, **cluster):
        self.scratch, self.nats = scratch, Cluster(scratch, **cluster)
        self.url = self.nats.url

    def ship(self, *flags, code=0):
        return self.scratch.callseal("ship", "--to", self.url, "--once", *flags, code=code)

    def central(self, *arguments, code=0):
        return self.scratch.callseal("--home", "central", *arguments, code=code)

    def collect(self, *flags, into="mirrors", code=0):
        return self.central("collect", "--from", self.url, "--into", into, "--once", *flags, code=code)

    def flags(self, *flags, code=1):
        ledgers = json.loads(self.central("fleet", "status", "--from", self.url, "--json", *flags, code=code).stdout)
        return sorted(flag for ledger in ledgers["ledgers"] for flag in ledger["flags"])

    def last_message(self):
        message = self.nats.ask("$JS.API.STREAM.MSG.GET.CALLSEAL", {"last_by_subj": "callseal.entries.*.*"})["message"]
        label = re.search(r"Callseal: (.*)\r", base64.b64decode(message["hdrs"]).decode())[1]
        return message["subject"], base64.b64decode(message["data"]), json.loads(label)


@pytest.fixture
def fleet(scratch):
    return Fleet(scratch)


def test_mirrors_end_identical_though_the_leader_a_shipper_and_a_collector_are_killed(scratch, open_recorder):
    (scratch.root / "home/settings.toml").write_text("segment_bytes = 200000")
    fleet, stop = Fleet(scratch, size=3, settings="max_payload: 4096"), threading.Event()
    ledgers = [scratch.root / f"hosts/{number}" for number in range(4)]
    recorders = [callseal.Recorder(ledger) for ledger in ledgers]

    def write():
        while not stop.wait(0.01):
            for recorder in recorders:
                record(recorder, 1)

    def start(name):
        ship = ["ship", "hosts", "--to", fleet.url]
        collect = ["--home", "central", "collect", "--from", fleet.url, "--into", "mirrors"]
        return scratch.start(BINARY, *(ship if name == "ship" else collect))

    def all_advance():
        sizes = [len(sealed(ledger)) for ledger in ledgers]
        wait_until(lambda: all(len(text_of(mirror_of(scratch, one))) > size for one, size in zip(ledgers, sizes)))

    writer, running = threading.Thread(target=write), {name: start(name) for name in ["ship", "collect"]}
    writer.start()
    try:
        for victim in ["ship", "leader", "collect", "ship", "leader", "collect"]:
            all_advance()
            if victim == "leader":
                assert fleet.nats.info()["config"]["num_replicas"] == 3
                node = int(fleet.nats.info()["cluster"]["leader"][1:])
                fleet.nats.kill(node)
                all_advance()
                fleet.nats.start(node)
                wait_until(lambda: all(peer["current"] for peer in fleet.nats.info()["cluster"]["replicas"]))
            else:
                running[victim].kill()
                running[victim].wait()
                running[victim] = start(victim)
    finally:
        stop.set()
        writer.join()
    wait_until(lambda: all(text_of(mirror_of(scratch, ledger)) == sealed(ledger) for ledger in ledgers))
    running["collect"].kill()
    running["collect"].wait()
    fleet.collect()
    fleet.central("verify", "mirrors", "--anchors", fleet.url)
    assert fleet.flags(code=0) == []


def test_a_mirror_reads_as_a_ledger_holds_no_content_and_says_what_its_key_rests_on(scratch, recorder, fleet):
    fleet.collect(code=2)
    fleet.central("fleet", "status", "--from", fleet.url, code=2)
    scratch.callseal("verify", "--anchors", fleet.url, code=2)
    record(recorder, 3, "private-words")
    scratch.callseal("key", "rotate")
    record(recorder, 1)
    fleet.ship()
    assert fleet.flags("--silent-after", "0s") == ["silent", "uncollected"]
    assert "pinned at first sight" in fleet.collect().stdout
    mirror = mirror_of(scratch, scratch.ledger)
    assert text_of(mirror) == sealed(scratch.ledger) and not holds(scratch.root / "n0", "private-words")
    assert len(fleet.central("log", "mirrors", "--tool", "count", "--json").stdout.splitlines()) == 4
    fleet.central("report", mirror, "--output", "report.html")

    def authorship(*flags):
        return json.loads(fleet.central("verify", mirror, "--json", *flags).stdout)["claims"]["authorship"]

    assert authorship()["verdict"] == "conditional" and "pinned at first sight" in authorship()["rests_on"]
    vkey = json.loads(scratch.callseal("key", "show", "--json").stdout)["vkey"]
    assert authorship("--vkey", vkey)["verdict"] == "proved"
    assert "pinned" not in fleet.collect("--vkey", vkey).stdout and "given" in authorship()["rests_on"]
    scratch.callseal("--home", "stranger", "verify", mirror, code=2)
    fleet.central("run", "--ledger", mirror, "--", "true", code=125)
    scratch.callseal("close")
    fleet.ship()
    fleet.collect()
    assert fleet.flags("--silent-after", "0s", code=0) == []
    (mirror / "ledger.jsonl").write_bytes(text_of(mirror).replace(b'"count"', b'"other"', 1))
    fleet.central("verify", "mirrors", code=1)


def test_large_bodies_travel_when_asked_and_an_erasure_reaches_the_stream_and_the_mirror(scratch, recorder, fleet):
    record(recorder, 1, "Zoe Quist " * 300_000)
    fleet.ship("--bodies")
    record(recorder, 1, "harmless")
    fleet.ship("--bodies")
    fleet.collect()
    mirror = mirror_of(scratch, scratch.ledger)
    assert text_of(mirror) == text_of(scratch.ledger) and holds(scratch.root / "n0", "Zoe Quist")
    scratch.callseal("erase", "--text", "--reason", "asked", "--yes", stdin="Zoe Quist")
    fleet.ship("--bodies")
    fleet.collect()
    assert text_of(mirror) == text_of(scratch.ledger) and not holds(mirror, "Zoe Quist")
    fleet.nats.servers[0].terminate()
    fleet.nats.servers[0].wait()
    assert not holds(scratch.root / "n0", "Zoe Quist") and holds(scratch.root / "n0", "harmless")
    assert json.loads(fleet.central("verify", mirror, "--json").stdout)["erased_bodies"] == 1


@pytest.mark.parametrize("more_calls, finding", [(0, "truncated"), (5, "rewritten")])
def test_a_host_that_cuts_or_rewrites_its_ledger_is_caught(scratch, open_recorder, fleet, more_calls, finding):
    record(open_recorder(), 2)
    for name in ["ledger", "home"]:
        shutil.copytree(scratch.root / name, scratch.root / f"old-{name}")
    record(open_recorder(), 2)
    fleet.ship()
    fleet.collect()
    report = json.loads(scratch.callseal("verify", "--anchors", fleet.url, "--json").stdout)
    assert "administers the broker" in report["claims"]["complete"]["rests_on"]
    true_history = sealed(scratch.ledger)
    for name in ["ledger", "home"]:
        shutil.rmtree(scratch.root / name)
        (scratch.root / f"old-{name}").rename(scratch.root / name)
    record(open_recorder(), more_calls)
    scratch.callseal("verify")
    assert finding in scratch.callseal("verify", "--anchors", fleet.url, code=1).stdout
    fleet.ship(code=1)
    assert fleet.flags() == ["fork"]
    if more_calls:
        # Junk makes the shipper start again, which is how the second history gets out.
        fleet.nats.ask(fleet.last_message()[0], b"junk")
        fleet.ship()
        assert "fork" in fleet.collect(code=1).stderr
        assert text_of(mirror_of(scratch, scratch.ledger)) == true_history
        assert finding in scratch.callseal("verify", "--anchors", fleet.url, code=1).stdout


def test_what_fails_is_set_aside_and_stops_no_one(scratch, open_recorder, fleet):
    recorder, other = open_recorder(), scratch.root / "other"
    record(recorder, 1)
    fleet.ship()
    subject, _, label = fleet.last_message()
    shipped = len(sealed(scratch.ledger))
    record(recorder, 1)
    call, result = sealed(scratch.ledger)[shipped:].splitlines(keepends=True)
    forged, unsigned = call.replace(b'"count"', b'"other"'), {**label, "checkpoint": None}
    for payload, header in [(b"junk", None), (b"{}\n", label), (forged, label), (result, unsigned), (forged, unsigned)]:
        fleet.nats.ask(subject, payload, f"Callseal: {json.dumps(header)}\r\n")
    fleet.nats.ask("callseal.entries.host.not-an-id", b"junk")
    record(callseal.Recorder(other), 1)
    fleet.ship(other)
    fleet.collect(code=1)
    mirror = mirror_of(scratch, scratch.ledger)
    assert text_of(mirror_of(scratch, other)) == sealed(other)
    assert sorted(path.suffix for path in mirror.glob("set-aside/*")) == [".gap", ".invalid", ".invalid", ".invalid"]
    assert "provisional" in fleet.central("verify", mirror, code=1).stdout
    assert fleet.flags() == ["gap", "invalid"]
    fleet.ship()
    shutil.rmtree(mirror / "set-aside")
    fleet.collect()
    assert text_of(mirror) == sealed(scratch.ledger)
    fleet.central("verify", "mirrors")


def test_a_ledger_under_another_key_than_the_given_one_is_not_mirrored(scratch, recorder, fleet):
    fleet.ship()
    name = json.loads(scratch.callseal("key", "show", "--json").stdout)["vkey"].split("+")[0]
    key = b"\x01" + bytes(32)
    vkey = f"{name}+{hashlib.sha256(name.encode() + b'%c' % 10 + key).hexdigest()[:8]}+{base64.b64encode(key).decode()}"
    assert "wrong_key" in fleet.collect("--vkey", vkey, code=1).stderr
    assert text_of(mirror_of(scratch, scratch.ledger)) == b""


def test_entries_under_a_lost_key_are_provisional_until_a_later_key_signs(scratch, recorder, fleet):
    record(recorder, 400)
    [old_key] = (scratch.root / "home/keys").iterdir()
    scratch.callseal("key", "rotate")
    old_key.unlink()
    fleet.ship()
    fleet.collect()
    assert fleet.nats.info()["state"]["messages"] > 1
    assert text_of(mirror_of(scratch, scratch.ledger)) == sealed(scratch.ledger)
    fleet.central("verify", "mirrors")


def test_a_cut_or_emptied_stream_never_passes_and_shipping_fills_it_again(scratch, recorder, fleet):
    (scratch.root / "home/settings.toml").write_text(f'anchors = ["{fleet.url}"]')
    for _ in range(2):
        record(recorder, 1)
        fleet.ship()
    fleet.collect()
    record(recorder, 1)
    scratch.callseal("anchor")

    scratch.callseal("verify")
    assert "error" in fleet.nats.ask("$JS.API.STREAM.PURGE.CALLSEAL")
    assert "error" in fleet.nats.ask("$JS.API.STREAM.MSG.DELETE.CALLSEAL", {"seq": 1})
    fleet.nats.ask("$JS.API.STREAM.UPDATE.CALLSEAL", {**fleet.nats.info()["config"], "max_msgs": 1})
    assert "was cut" in scratch.callseal("verify", code=2).stdout
    assert "was cut" in fleet.collect(code=1).stderr
    fleet.flags()
    fleet.nats.ask("$JS.API.STREAM.DELETE.CALLSEAL")
    scratch.callseal("verify", code=2)
    fleet.central("fleet", "init", "--on", fleet.url)
    scratch.callseal("verify", code=2)
    assert fleet.flags() == ["gap"]
    fleet.collect(code=1)
    record(recorder, 1)
    fleet.ship()
    fleet.collect()
    assert text_of(mirror_of(scratch, scratch.ledger)) == sealed(scratch.ledger) and fleet.flags(code=0) == []


def test_collectors_split_the_fleet(scratch, open_recorder, fleet):
    for number in range(24):
        callseal.Recorder(scratch.root / f"hosts/{number}")
    fleet.ship("hosts")
    for part in "12":
        fleet.collect("--share", f"{part}/2", into=f"part{part}")
    first, second = ({path.name for path in scratch.root.glob(f"part{part}/[!.]*")} for part in "12")
    assert first and second and not first & second and len(first | second) == 24


def test_the_documented_permissions_confine_a_host_and_work_over_tls(scratch, recorder):
    permissions = re.search(r"```conf\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.DOTALL)[1]
    users = """authorization { users: [{user: admin, password: a}, {user: web-1, password: b, permissions: $HOST_WEB_1},
        {user: central, password: c, permissions: $COLLECTOR}] }"""
    fleet = Fleet(scratch, settings=permissions + users)
    port = fleet.nats.ports[0]
    fleet.central("fleet", "init", "--on", f"nats://admin:a@127.0.0.1:{port}")
    for user, password in [("web-1", "b"), ("central", "c")]:
        client = Client(port, user=user, **{"pass": password})
        api = [f"$JS.API.STREAM.{verb}.CALLSEAL" for verb in ["DELETE", "UPDATE", "PURGE", "MSG.DELETE"]]
        others = ["callseal.entries.web-2.x", "$JS.API.DIRECT.GET.CALLSEAL.callseal.entries.web-2.x"]
        assert all("Permissions Violation" in client.ask(subject) for subject in api + others)

    fleet.nats.kill(0)
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={0} -keyout {0}.key -out {0}.pem"
    leaf = " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for command in [certify.format("ca"), certify.format("server") + leaf, certify.format("client") + leaf]:
        subprocess.run(command.split(), cwd=scratch.root, check=True, capture_output=True)
    with (scratch.root / "n0.conf").open("a") as settings:
        settings.write("tls { cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true }")
    fleet.nats.start(0)
    fleet.url = f"tls://127.0.0.1:{port}"
    scratch.env |= {"NATS_USER": "web-1", "NATS_PASSWORD": "b", "CALLSEAL_FLEET_HOST": "web-1"}
    record(recorder, 1, "Zoe Quist")
    fleet.ship(code=2)
    scratch.env |= {"NATS_CA": "ca.pem", "NATS_CERT": "client.pem", "NATS_KEY": "client.key"}
    fleet.ship("--bodies")
    scratch.callseal("erase", "--text", "--reason", "asked", "--yes", stdin="Zoe Quist")
    fleet.ship("--bodies")
    scratch.callseal("anchor", "--anchors", fleet.url)
    scratch.env |= {"NATS_USER": "central", "NATS_PASSWORD": "c"}
    fleet.collect()
    fleet.central("verify", "mirrors", "--anchors", fleet.url)
    assert fleet.flags(code=0) == [] and not holds(scratch.root / "mirrors", "Zoe Quist")
    assert (
        "hunter2" not in scratch.callseal("ship", "--once", "--to", f"tls://x:hunter2@127.0.0.1:{port}", code=2).stderr
    )


def test_an_airgap_case_is_not_shipped(scratch, fleet):
    scratch.callseal("init", "--mode", "airgap")
    assert "airgap" in fleet.ship(code=2).stderr


def test_a_mirror_that_is_removed_or_cut_never_passes_and_is_collected_again(scratch, recorder, fleet):
    callseal.Recorder(scratch.root / "other")
    record(recorder, 2)
    for ledger in ["ledger", "other"]:
        fleet.ship(ledger)
    fleet.collect()
    mirror = mirror_of(scratch, scratch.ledger)
    for damage in [
        shutil.rmtree,
        lambda mirror: shutil.rmtree(mirror / "anchors") or (mirror / "ledger.jsonl").unlink(),
    ]:
        damage(mirror)
        fleet.central("verify", "mirrors", code=2)
        fleet.collect()
        assert text_of(mirror) == sealed(scratch.ledger)
    scratch.start(BINARY, "--home", "central", "collect", "--from", fleet.url, "--into", "mirrors")
    record(recorder, 1)
    fleet.ship()
    wait_until(lambda: text_of(mirror) == sealed(scratch.ledger))
    cut = text_of(mirror).splitlines(keepends=True)[0]
    (mirror / "ledger.jsonl").write_bytes(cut)
    record(recorder, 1)
    fleet.ship()
    status = [BINARY, "fleet", "status", "--from", fleet.url]
    wait_until(lambda: b"its mirror is damaged" in subprocess.run(status, env=scratch.env, capture_output=True).stdout)
    assert text_of(mirror) == cut


def test_an_erasure_arrives_though_the_host_is_renamed_and_the_ledger_replaced(scratch, recorder, fleet):
    record(recorder, 1, "Zoe Quist")
    scratch.callseal("key", "rotate")
    fleet.ship("--bodies")
    fleet.collect("--vkey", json.loads(scratch.callseal("key", "show", "--json").stdout)["current_vkey"])
    scratch.callseal("erase", "--text", "--reason", "asked", "--yes", stdin="Zoe Quist")
    scratch.callseal("init", "--replace")
    fleet.ship("--bodies", "--host", "renamed")
    fleet.collect()
    assert len(list(scratch.root.glob("mirrors/[!.]*"))) == 2 and not holds(scratch.root / "mirrors", "Zoe Quist")
    assert not holds(scratch.root / "n0", "Zoe Quist")
    fleet.central("verify", "mirrors", "--anchors", fleet.url)
    assert fleet.flags("--silent-after", "0s") == ["silent"]
