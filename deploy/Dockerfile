# From the repository's root: docker build -f deploy/Dockerfile -t template-operator:VERSION .
# With a Temporal of your own, add `--target slim`, which leaves the embedded one out.

FROM python:3.12-slim-bookworm AS build
WORKDIR /src
COPY . /src
RUN python -m venv /opt/template-operator
RUN /opt/template-operator/bin/pip install --no-cache-dir --constraint requirements.txt .
# These are the pinned builds that the tests use. They need no library but the base's libc.
RUN for name in helm3 helm4 temporal; do \
        found=$(XDG_CACHE_HOME=/src/.cache /opt/template-operator/bin/python -c \
            "from template_operator.tools import program; print(program('$name'))") \
        && cp "$found" "/opt/$name" || exit 1; \
    done \
    && mv /opt/helm3 /opt/helm4 /opt/template-operator/bin/
# The image downloads nothing, so it needs no installer.
RUN /opt/template-operator/bin/pip uninstall --yes py-rattler pip

FROM python:3.12-slim-bookworm AS slim
COPY --from=build /opt/template-operator /opt/template-operator
# The base has no bytecode, and on a read-only root each render would compile its imports again.
RUN /opt/template-operator/bin/python -c \
    "import template_operator.cli, template_operator.worker, rendering.sandbox.child, rendering.engines.helm, rendering.engines.jinja"
# OpenShift picks the user, and makes it a member of group 0.
RUN install -d -o 65532 -g 0 -m 0775 /var/lib/template-operator
ENV PATH=/opt/template-operator/bin:$PATH
ENV HOME=/tmp
ENV PYTHONUNBUFFERED=1
ENV TEMPLATE_OPERATOR_STATE_DIR=/var/lib/template-operator
ENV TEMPLATE_OPERATOR_HELM3_PATH=/opt/template-operator/bin/helm3
ENV TEMPLATE_OPERATOR_HELM4_PATH=/opt/template-operator/bin/helm4
ENV TEMPLATE_OPERATOR_TEMPORAL_PATH=/opt/template-operator/bin/temporal
USER 65532:65532
ENTRYPOINT ["template-operator"]
CMD ["run"]

FROM slim
COPY --from=build /opt/temporal /opt/template-operator/bin/temporal
