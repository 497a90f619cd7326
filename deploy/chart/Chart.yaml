apiVersion: v2
name: template-operator
description: A Kubernetes operator that renders Templates into objects, hosted on Temporal
type: application
# `make version` copies these two from pyproject.toml.
version: 0.3.0
appVersion: 0.3.0
# Strict mode uses CEL's two-variable comprehensions.
kubeVersion: ">=1.33.0-0"
