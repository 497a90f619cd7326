# From the repository's root: docker build -f deploy/Dockerfile -t template-operator:0.3.0 .

FROM python:3.12-slim-bookworm AS build
WORKDIR /src
COPY . /src
RUN python -m venv /opt/template-operator
RUN /opt/template-operator/bin/pip install --no-cache-dir --constraint requirements.txt .
# The same pinned builds that the tests use. All three are statically linked.
RUN for name in helm3 helm4 temporal; do \
        found=$(XDG_CACHE_HOME=/src/.cache /opt/template-operator/bin/python -c \
            "from template_operator.tools import program; print(program('$name'))") \
        && cp "$found" "/opt/template-operator/bin/$name" || exit 1; \
    done

FROM python:3.12-slim-bookworm
COPY --from=build /opt/template-operator /opt/template-operator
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
