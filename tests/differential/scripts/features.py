"""Changing feature levels, and unregistering the controllers that could hold them back."""

import uuid

from ..harness import BOTH, Side, Struct, script
from ._brokers import LISTENER, features

ELIGIBLE = "eligible.leader.replicas.version"
UPGRADE, SAFE_DOWNGRADE, UNSAFE_DOWNGRADE = 1, 2, 3


def updates(*each: tuple[str, int, int], **fields: object) -> Struct:
    listed = [{"feature": name, "max_version_level": level, "upgrade_type": kind} for name, level, kind in each]
    return {"feature_updates": listed, **fields}


@script("UpdateFeatures", on=BOTH)
def a_feature_level_changes_only_as_far_as_is_safe(node: Side) -> None:
    def levels(step: str) -> None:
        node.settle()
        request = {"client_software_name": "script", "client_software_version": "1"}
        node.note(step, node.prepare("ApiVersions", request)["finalized_features"])

    cases = {
        "nothing": [],
        "as it is": [("metadata.version", 33, UPGRADE), (ELIGIBLE, 1, UPGRADE)],
        "too high": [("metadata.version", 99, UPGRADE)],
        "negative": [(ELIGIBLE, -1, SAFE_DOWNGRADE)],
        "unknown": [("no.such.version", 1, UPGRADE)],
        "unknown, and off": [("no.such.version", 0, UPGRADE)],
        "down by an upgrade": [(ELIGIBLE, 0, UPGRADE)],
        "past a change of records": [("metadata.version", 32, SAFE_DOWNGRADE)],
        "the same, unsafely": [("metadata.version", 32, UNSAFE_DOWNGRADE)],
        "one good and one bad": [(ELIGIBLE, 0, SAFE_DOWNGRADE), ("metadata.version", 99, UPGRADE)],
        "kraft.version as it is": [("kraft.version", 0, SAFE_DOWNGRADE)],
        "kraft.version up by a downgrade": [("kraft.version", 2, SAFE_DOWNGRADE)],
    }
    for step, each in cases.items():
        node.ask(step, "UpdateFeatures", updates(*each))
    if node.version("UpdateFeatures") > 0:
        node.ask("an unknown kind", "UpdateFeatures", updates((ELIGIBLE, 1, 9)))
        node.succeed("validating", "UpdateFeatures", updates((ELIGIBLE, 0, SAFE_DOWNGRADE), validate_only=True))
        levels("unchanged")
        node.succeed("off", "UpdateFeatures", updates((ELIGIBLE, 0, SAFE_DOWNGRADE)))
        levels("when off")
        node.succeed("on", "UpdateFeatures", updates((ELIGIBLE, 1, UPGRADE)))
    levels("at the end")


@script("UnregisterController", on=BOTH)
def a_controller_holds_a_level_back_until_it_is_unregistered(node: Side) -> None:
    request = {
        "controller_id": 7,
        "incarnation_id": uuid.UUID(int=507),
        "listeners": [{**LISTENER, "name": "CONTROLLER"}],
        "features": features(32),
    }
    node.succeed("registering", "ControllerRegistration", request, listener="controller")
    node.ask("held back", "UpdateFeatures", updates(("metadata.version", 33, UPGRADE)))
    for step, controller in {"the active one": 1, "the other": 7, "the other again": 7}.items():
        node.ask(step, "UnregisterController", {"controller_id": controller})
    node.succeed("free", "UpdateFeatures", updates(("metadata.version", 33, UPGRADE)))
