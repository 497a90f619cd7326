"""Expands the sets in some files into their instances, by the Namespaces in the same files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from crds import names
from crds.instance_set import TemplateInstanceSet
from crds.refs import Subject
from rendering.masking import plain_text
from rendering.offline import OfflineCluster
from sets.instances import instance_for
from sets.members import Generators, MemberError, Namespace
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.manifest_files import Manifest


def instances_of_sets(
    manifests: Sequence[Manifest], cluster: OfflineCluster, namespace: str
) -> Iterator[Manifest]:
    """Each instance has the place of its set in the files. The sets are taken to be trusted."""
    namespaces = {each.name: each for each in map(Namespace.of, cluster.all_namespaces)}
    for manifest in (each for each in manifests if each.is_ours(names.SET_KIND)):
        the_set = manifest.parse(TemplateInstanceSet, namespace)
        subject = Subject(the_set.metadata.namespace, the_set.metadata.name, "")
        about = f"{manifest.location()}: {names.SET_KIND} {subject}"
        members = list(Generators(the_set, is_trusted=True).all_members(namespaces))
        if not members:
            terminal.tell(f"note: {about} has no member; add its Namespaces with -f")
        for member in members:
            try:
                instance = instance_for(subject, the_set.spec, member)
            except MemberError as error:
                raise CommandError(plain_text(f"{about}: {member.place}: {error}")) from None
            yield replace(manifest, content=instance, within=(*manifest.within, "spec", "template"))
