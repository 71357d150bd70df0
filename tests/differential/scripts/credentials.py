"""Logins, SCRAM credentials, delegation tokens and quotas, on nodes that ask nobody to log in."""

from ..harness import BOTH, Side, Struct, script


@script("SaslHandshake", "SaslAuthenticate", on=BOTH)
def a_login_is_refused_where_there_is_none(node: Side) -> None:
    node.ask("the handshake", "SaslHandshake", {"mechanism": "PLAIN"})
    node.ask("a message", "SaslAuthenticate", {"auth_bytes": b"\0a\0b"})


@script("CreateDelegationToken", "RenewDelegationToken", "ExpireDelegationToken", "DescribeDelegationToken", on=BOTH)
def tokens_are_only_for_clients_that_have_logged_in(node: Side) -> None:
    for verb in ("Create", "Renew", "Expire", "Describe"):
        node.ask(f"{verb}, of the {node.listener}", f"{verb}DelegationToken", {})


@script("AlterUserScramCredentials", "DescribeUserScramCredentials", on=BOTH)
def scram_credentials_are_set_listed_and_removed(node: Side) -> None:
    def credential(suffix: str, **other: object) -> Struct:
        keys = {"mechanism": 1, "iterations": 4096, "salt": b"salt", "salted_password": b"salted"}
        return {"name": node.name + suffix, **keys, **other}

    def by_user(answer: Struct) -> Struct:
        return {
            it["user"].removeprefix(node.name): it
            for it in answer["results"]
            if it["user"].startswith(node.name) or not it["user"]
        }

    faulty = [
        credential("-few", iterations=4095),
        credential("-many", iterations=16385),
        credential("-odd", mechanism=9),
    ]
    upsertions = [credential("-a"), credential("-b", mechanism=2), credential("-twice"), credential("-twice"), *faulty]
    node.ask(
        "setting", "AlterUserScramCredentials", {"upsertions": [*upsertions, credential("", name="")]}, view=by_user
    )
    node.settle()
    users = [{"name": node.name + suffix} for suffix in ("-a", "-b", "-b", "-few")]
    node.ask(f"some, of the {node.listener}", "DescribeUserScramCredentials", {"users": users}, view=by_user)
    deletions = [{"name": node.name + suffix, "mechanism": 1} for suffix in ("-a", "-b")]
    node.ask("removing", "AlterUserScramCredentials", {"deletions": deletions}, view=by_user)
    node.settle()
    # Kafka's controller would never answer.
    if node.listener == "broker":
        node.ask("all", "DescribeUserScramCredentials", {}, view=by_user)


def entry(entity: dict[str, str | None], **values: float | None) -> Struct:
    return {
        "entity": [{"entity_type": kind, "entity_name": name} for kind, name in entity.items()],
        "ops": [{"key": key, "value": value or 0, "remove": value is None} for key, value in values.items()],
    }


@script("AlterClientQuotas", on=BOTH)
def a_quota_must_fit_its_entity(node: Side) -> None:
    user = {"user": node.name}
    for step, entries in {
        "sound": [entry({**user, "client-id": None}, producer_byte_rate=1, request_percentage=0.5)],
        "an address": [entry({"ip": "10.0.0.1"}, connection_creation_rate=5)],
        "zero": [entry({**user}, producer_byte_rate=0.0)],
        "a fraction": [entry({**user}, consumer_byte_rate=1.5)],
        "too large": [entry({"ip": None}, connection_creation_rate=2**31)],
        "another kind's": [entry({**user}, connection_creation_rate=1)],
        "removing what is not there": [entry({**user}, other=None)],
        "an address and a user": [entry({**user, "ip": None}, producer_byte_rate=1)],
        "no entity": [entry({}, producer_byte_rate=1)],
        "no such type": [entry({"group": "a"}, producer_byte_rate=1)],
        "an empty name": [entry({"user": ""}, producer_byte_rate=1)],
        "twice": [entry({**user}, producer_byte_rate=1)] * 2,
    }.items():
        request = {"entries": entries, "validate_only": True}
        node.ask(step, "AlterClientQuotas", request, view=lambda answer: [it["error_code"] for it in answer["entries"]])


@script("DescribeClientQuotas")
def quotas_are_found_by_their_entities(node: Side) -> None:
    user, app = {"user": node.name}, {"client-id": node.name}
    entities: list[dict[str, str | None]] = [{**user}, {**user, **app}, {**user, "client-id": None}, {**app}]
    node.prepare(
        "AlterClientQuotas", {"entries": [entry(it, producer_byte_rate=5, request_percentage=9) for it in entities]}
    )
    node.prepare("AlterClientQuotas", {"entries": [entry({**app}, producer_byte_rate=None)]})
    node.settle()

    def own(answer: Struct) -> object:
        each = [str([sorted(map(str, it[part])) for part in ("entity", "values")]) for it in answer["entries"] or []]
        return [answer["error_code"], answer["entries"] is None, *sorted(it for it in each if node.name in it)]

    exact = ("user", 0, node.name)
    filters: list[list[tuple[str, int, str | None]]] = [
        [],
        [exact],
        [exact, ("client-id", 1, None)],
        [("client-id", 2, None)],
        [exact, exact],
    ]
    filters += [
        [exact, ("ip", 2, None)],
        [("group", 2, None)],
        [("", 2, None)],
        [("user", 0, None)],
        [("user", 7, None)],
    ]
    for number, parts in enumerate(filters):
        components = [{"entity_type": kind, "match_type": how, "match": name} for kind, how, name in parts]
        for strict in (False, True):
            node.ask(
                f"filter {number} {strict}",
                "DescribeClientQuotas",
                {"components": components, "strict": strict},
                view=own,
            )
