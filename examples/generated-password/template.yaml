apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: database-login
spec:
  parameters:
    - name: user
      value: app
      pattern: ^[a-z][a-z0-9_]*$
    - name: host
      required: true
  sync:
    mode: revert
  gotemplate: |
    apiVersion: v1
    kind: Secret
    metadata:
      name: {{ printf "%s-password" .instance.name | quote }}
      annotations:
        # The database still needs it after the instance is gone.
        templates.v2.stakater.com/deletion-policy: Orphan
    stringData:
      # The password is drawn once. Only `template-operator rotate` changes it.
      password: {{ randAlphaNum 32 | quote }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ printf "%s-connection" .instance.name | quote }}
    data:
      PGHOST: {{ .parameters.host | quote }}
      PGUSER: {{ .parameters.user | quote }}
