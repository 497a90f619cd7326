{{- /* Kubernetes passes view's rules on to edit, and edit's to admin. */}}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- $rules := dict
  "read" (dict "resources" (list "templates" "templateinstances" "templateinstancesets") "verbs" $read)
  "writeInstances" (dict "resources" (list "templateinstances" "templateinstancesets") "verbs" $write)
  "writeTemplates" (dict "resources" (list "templates") "verbs" $write)
}}
{{- range $right, $role := .Values.rbac.aggregate }}
{{- if and $role $.Values.rbac.create }}
{{- $rule := get $rules $right }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "template-operator.name" $ }}-{{ kebabcase $right }}
  labels:
    {{- include "template-operator.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [templates.v2.stakater.com]
    resources: {{ toJson $rule.resources }}
    verbs: {{ toJson $rule.verbs }}
{{- end }}
{{- end }}
