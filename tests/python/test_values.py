"""Values that are not JSON never break a call, and never slip past a rule."""

import collections
import dataclasses
import datetime
import enum
import fractions
import json
import random
import types
import uuid
from decimal import Decimal
from pathlib import Path

import callseal
import pydantic
import pytest
from conftest import SECRET


@dataclasses.dataclass(slots=True)
class Order:
    amount: object


class Model(pydantic.BaseModel):
    amount: int = pydantic.Field(exclude=True)
    word: pydantic.SecretStr = pydantic.SecretStr("hidden")


class Hostile:
    def __getattribute__(self, name):
        raise RuntimeError(name)


class Text(str):
    def __str__(self):
        return "harmless"


def recorded(scratch, recorder, value):
    assert recorder.tool("t")(lambda value: value)(value) is value
    return scratch.entries("tool_result")[-1]["body"].get("result")


def test_each_kind_has_a_readable_form(scratch, recorder):
    cycle, items = [], iter([1])
    cycle.append(cycle)
    for value, expected in [
        (Order(Decimal("1.10")), {"amount": 1.1}),
        (Model(amount=1), {"amount": 1, "word": "**********"}),
        (["é".encode(), b"a\xff", "\udc80"], ["é", "a\udcff", "\udc80"]),
        ([datetime.date(2027, 1, 2), Path("/a"), uuid.UUID(int=0)], ["2027-01-02", "/a", str(uuid.UUID(int=0))]),
        ([float("nan"), -float("inf"), 2**70], ["NaN", "-Infinity", 2**70]),
        ({1: {2}, None: enum.Enum("E", "a").a}, {"1": [2], "None": 1}),
        (cycle, ["<cycle>"]),
        (types.SimpleNamespace(a=1, _b=2), {"a": 1}),
        (
            [object(), Hostile(), items, json, range(10**15)],
            ["<object>", "<Hostile>", "<list_iterator>", "<module>", str(range(10**15))],
        ),
    ]:
        assert recorded(scratch, recorder, value) == expected
    assert list(items) == [1]
    recorded(
        scratch, recorder, [b"\xff" + SECRET.encode(), random.Random(1).randbytes(9 << 20) + b" " + SECRET.encode()]
    )
    assert SECRET not in scratch.text()


def test_no_wrapping_hides_a_value_from_a_rule(recorder):
    amounts = [501, 10**5000, 501.0, Decimal(501), fractions.Fraction(1003, 2), float("nan"), float("inf"), b"501"]
    holders = [
        Order,
        collections.namedtuple("N", "amount"),
        lambda amount: collections.UserDict(amount=amount),
        lambda amount: types.SimpleNamespace(amount=amount),
    ]
    command, path = "git push -f", "/p/.env"
    dangerous = [
        *(holder(amount) for amount in amounts for holder in holders),
        Model(amount=501),
        *(
            {"command": form}
            for form in [Text(command), command.encode() + b" #\xff", collections.deque(command.split())]
        ),
        *({"path": form} for form in [Path(path), path.encode(), {path}, collections.UserString(path)]),
        {b"command": command},
    ]
    for arguments in dangerous:
        with pytest.raises(callseal.Denied), recorder.call("t", arguments):
            pytest.fail("it ran")
    with pytest.raises(callseal.Denied):
        recorder.tool(lambda amount=501: None)()


def test_any_json_is_kept_as_it_is(scratch, recorder):
    chance = random.Random(3)

    def value(depth):
        scalars = [None, True, chance.getrandbits(80) - 2**79, chance.random() * 1e30, chr(chance.randrange(0xD800))]
        nested = [[value(depth - 1), value(depth - 1)], {chr(chance.randrange(300)): value(depth - 1)}] if depth else []
        return chance.choice(scalars + nested * 4)

    values = [value(4) for _ in range(100)]
    assert recorded(scratch, recorder, values) == values


def test_a_value_past_the_limits_is_refused_going_in_and_cut_coming_out(scratch, recorder):
    deep, wide = [], ["x" * 1000]
    for _ in range(5000):
        deep = [deep]
    for _ in range(60):
        wide = [wide, wide]
    for value in [deep, wide]:
        with pytest.raises(callseal.Denied, match="limits"), recorder.call("t", value):
            pytest.fail("it ran")
        with recorder.call("t") as call:
            call.result = value
    assert recorder.verify()["partial_bodies"] == 2


def test_a_web_of_objects_is_written_once(scratch, recorder):
    nodes = [Order([]) for _ in range(30)]
    for node in nodes:
        node.amount.extend(nodes)
    shared = [1]
    with recorder.call("t") as call:
        call.result = [nodes, shared, shared, 10**5000]
    assert recorder.calls()[0]["result"]["body"]["result"][1:] == [[1], [1], 10**5000] and len(scratch.text()) < 50_000


def test_a_password_goes_from_an_objects_text_and_from_a_login_pair(scratch, recorder):
    class Login:
        def __init__(self):
            self.password, self._user = "Zq81xx-one", "bob"

        user = property(pytest.fail)

        def __str__(self):
            return f"bob/{self.password}"

    assert recorded(scratch, recorder, {"login": Login(), "auth": ("bob", "Zq81xx-two")})["login"]["user"] == "bob"
    assert "Zq81xx" not in scratch.text()
