"""The ACL calls, on nodes that have no authorizer."""

from ..harness import BOTH, Side, script

ALLOW_READ = {"operation": 3, "permission_type": 3}


@script("CreateAcls", "DescribeAcls", "DeleteAcls", on=BOTH)
def without_an_authorizer_every_call_is_refused(node: Side) -> None:
    acl = {"resource_type": 2, "resource_name": node.name, "principal": "User:a", "host": "*", **ALLOW_READ}
    matching = {"resource_type_filter": 2, "resource_name_filter": node.name, **ALLOW_READ}
    node.ask("creating", "CreateAcls", {"creations": [acl, acl]})
    node.ask("describing", "DescribeAcls", matching)
    node.ask("deleting", "DeleteAcls", {"filters": [matching, matching]})
