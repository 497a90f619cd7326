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
    resources: [templates, templateinstances, templateinstancesets]
    verbs: [get, list, watch, patch]
  - apiGroups: [templates.v2.stakater.com]
    resources: [templates/status, templateinstances/status, templateinstancesets/status]
    verbs: [patch, update]
  - apiGroups: [templates.v2.stakater.com]
    resources: [templatelistings]
    verbs: [get, list, watch, create, patch, delete]
  # What a set makes. It never deletes a namespace.
  - apiGroups: [templates.v2.stakater.com]
    resources: [templateinstances]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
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
  # Untrusted Templates write as this user, and a strict policy knows our writes by this extra.
  - apiGroups: [""]
    resources: [users]
    resourceNames: ["template-operator:tenant"]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: [userextras/templates.v2.stakater.com/operator]
    verbs: [impersonate]
  # An instance goes on as soon as its identity gets a right.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list, watch]
  # What the tenant identity writes is watched. The role view covers the rest of it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  {{- range .Values.rbac.tenantRules }}
  - {{ toJson (merge (dict "verbs" (list "list" "watch")) (pick . "apiGroups" "resources")) }}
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
  # Saved renders, revisions, and the key that seals identities.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
---
# `template-operator rbac` adds the kinds that accounts write, by the second label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-watch
  labels: {{- include "template-operator.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
    - matchLabels: {templates.v2.stakater.com/aggregate-to-watch: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-tenant
  labels: {{- include "template-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [templates.v2.stakater.com]
    resources: [templateinstances]
    verbs: [get, list, watch, create, patch, delete]
  {{- with .Values.rbac.tenantRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.rbac.catalogGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-catalog
  labels: {{- include "template-operator.labels" $ | nindent 4 }}
rules:
  - apiGroups: [templates.v2.stakater.com]
    resources: [templatelistings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-catalog
  labels: {{- include "template-operator.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-catalog}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- $operator := dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace }}
{{- $tenant := dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" "template-operator:tenant" }}
{{- range $suffix, $role := dict "watch" (print $name "-watch") "tenant" (print $name "-tenant") "tenant-edit" "edit" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels: {{- include "template-operator.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: [{{ toJson (ternary $operator $tenant (eq $suffix "watch")) }}]
{{- end }}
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
