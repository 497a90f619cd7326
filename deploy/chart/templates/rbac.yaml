{{- $name := include "template-operator.name" . }}
{{- $account := include "template-operator.serviceAccount" . }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "template-operator.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "template-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [templates.v2.stakater.com]
    resources: [templates, templateinstances]
    verbs: [get, list, watch, patch]
  - apiGroups: [templates.v2.stakater.com]
    resources: [templates/status, templateinstances/status]
    verbs: [patch, update]
  # Sources of parameters, and namespaces' labels.
  - apiGroups: [""]
    resources: [configmaps, namespaces, secrets, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # Tells whether a pending claim only waits for its first consumer.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  # Pods tell why a workload is not healthy, and ReplicaSets which of them are the newest.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  {{- if include "template-operator.mayRender" (dict "values" .Values "group" "apps" "resource" "statefulsets" "verb" "patch") }}
  # A StatefulSet's controller never replaces a crashed Pod of an earlier revision.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
  # Tells whether a deleted instance leaves claims behind, so that their passwords stay too.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  {{- if and .Values.rbac.lookInsideNamespaces (include "template-operator.mayRender" (dict "values" .Values "group" "" "resource" "namespaces" "verb" "delete")) }}
  # A Namespace is deleted only after a look at all that is in it.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  {{- end }}
  # Encrypted copies of the revisions of a Template with a rollout.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if .Values.rbac.impersonateServiceAccounts }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch{{ if .Values.rbac.manageAdmissionPolicies }}, create, patch, delete{{ end }}]
  {{- with concat .Values.rbac.renderRules .Values.rbac.additionalRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "template-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
  # Saved renders and revisions.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "template-operator.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
