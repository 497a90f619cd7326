"""One instance's renders after one another, in this process and without a cluster."""

from rendering.generated.texts import decoded, object_key
from rendering.sandbox import jobs


class Passes:
    """Keeps the memory and the live objects from one render to the next, as the operator does."""

    def __init__(self, engine="gotemplate"):
        self.engine = engine
        self.memory = None
        self.live = {}

    def render(self, source, *, edition=None, history=None, **parameters):
        """The objects by name, with a Secret's data as text under `plainData`."""
        context = {"parameters": parameters, "instance": {"name": "app", "namespace": "team"}}
        job = {"field": self.engine, "source": source, "context": context, "distrusted": []}
        job["edition"] = edition or repr((source, parameters))
        _, drawn = jobs.draw(job | {"memory": self.memory or ""})
        inventory = [
            object_key(o["apiVersion"], o["kind"], "team", n) for n, o in self.live.items()
        ]
        history = {"memory": self.memory or "", "inventory": inventory} | (history or {})
        job["memory"] = drawn or ""
        objects, memory, unrecorded, _ = jobs.settle(job | {"history": history})
        if self.memory is None and (live := self._live_versions(unrecorded)):
            objects, memory, *_ = jobs.settle(job | {"history": history | {"live": live}})
        self.memory, self.live = memory, {obj["metadata"]["name"]: obj for obj in objects}
        return {name: decoded(obj) for name, obj in self.live.items()}

    def forget(self):
        self.memory = None

    def _live_versions(self, unrecorded):
        return {
            number: obj
            for number, _, _, _, pieces, _ in unrecorded
            for name, obj in self.live.items()
            if name == pieces[0] or (len(pieces) > 1 and name.startswith(pieces[0]))
        }
