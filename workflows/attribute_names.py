"""Names the search attributes of an instance's workflow.

The local stack needs the names too, and starts sooner without importing Temporal's SDK.
"""

ATTRIBUTE_NAMES = ("InstanceNamespace", "InstanceName", "InstanceTemplate", "InstanceStage")
