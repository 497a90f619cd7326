apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: cache
spec:
  parameters:
    - name: memory
      value: 256mb
      pattern: ^[0-9]+(mb|gb)$
  sync:
    mode: revert
  helm:
    chart:
      repository:
        url: http://127.0.0.1:8879
        name: cache
        version: 1.0.0
    valuesTemplate: |
      maxMemory: {{ .parameters.memory | quote }}
      podLabels: {{ .instance.labels | toJson }}
