"""Grants Read and nothing else. Arguments: BROKERS USER GROUP TOPIC..."""

import sys

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

brokers, user, group, *topics = sys.argv[1:]
resources = [(ResourceType.GROUP, group)] + [(ResourceType.TOPIC, topic) for topic in topics]
bindings = [
    AclBinding(kind, name, ResourcePatternType.LITERAL, f"User:{user}", "*", AclOperation.READ, AclPermissionType.ALLOW)
    for kind, name in resources
]
admin = AdminClient({"bootstrap.servers": brokers})
for granted in admin.create_acls(bindings).values():
    granted.result()
