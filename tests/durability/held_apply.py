"""An instance whose apply stands still in the proxy, with some objects written and some not."""

from tests.support.manifests import config_map, instance, secret, service, template

PATIENCE = 120
# A render of more than 50 objects is applied by a regular activity.
SIZES = {"local": 1, "regular": 51}


def hold_services(proxy):
    proxy.rule = lambda call: proxy.hold if call.is_write and "/services/" in call.path else None


def begin_apply(cluster, proxy, namespace, activity, *extras):
    """The instance, once the write of its Service is held. Call `hold_services` first."""
    fillers = [config_map(f"{activity}-{index}") for index in range(SIZES[activity])]
    objects = [*fillers, *extras, service(activity), secret(activity)]
    cluster.apply(template(activity, namespace, *objects))
    made = cluster.apply(instance(activity, namespace, activity))
    path = f"/api/v1/namespaces/{namespace}/services/{activity}"
    cluster.wait_for(lambda: any(call.path == path for call in proxy.held), PATIENCE)
    return made


def rendered_objects(cluster, namespace):
    kinds = ("ConfigMap", "Secret", "Service")
    return [obj for kind in kinds for obj in cluster.list(kind, namespace)]
