{{- define "template-operator.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{- .Release.Name -}}
{{- else -}}
{{- printf "%s-%s" .Release.Name .Chart.Name | trunc 53 | trimSuffix "-" -}}
{{- end -}}
{{- end -}}

{{- define "template-operator.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "template-operator.labels" -}}
{{ include "template-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "template-operator.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "template-operator.name" .) -}}
{{- end -}}

{{/* Not empty if one of the rules in .values gives the .verb on the .resource of that .group. */}}
{{- define "template-operator.mayRender" -}}
{{- $asked := . -}}
{{- range concat .values.rbac.renderRules .values.rbac.additionalRules -}}
{{- $groups := .apiGroups | default list -}}
{{- $resources := .resources | default list -}}
{{- $verbs := .verbs | default list -}}
{{- if and (or (has $asked.group $groups) (has "*" $groups)) (or (has $asked.resource $resources) (has "*" $resources)) (or (has $asked.verb $verbs) (has "*" $verbs)) -}}
true
{{- end -}}
{{- end -}}
{{- end -}}

{{/* OpenShift gives each namespace a range of IDs, and refuses a pod that names ours. */}}
{{- define "template-operator.podSecurityContext" -}}
{{- $context := deepCopy (.Values.podSecurityContext | default dict) -}}
{{- if and (.Capabilities.APIVersions.Has "security.openshift.io/v1") (not .Values.keepUserOnOpenShift) -}}
{{- range $key := list "runAsUser" "runAsGroup" "fsGroup" -}}
{{- if eq (int (get $context $key)) 65532 -}}
{{- $_ := unset $context $key -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end -}}

{{/* The variables that Temporal's SDKs read. */}}
{{- define "template-operator.temporalEnv" -}}
- name: TEMPORAL_ADDRESS
  value: {{ .address | quote }}
- name: TEMPORAL_NAMESPACE
  value: {{ .namespace | quote }}
{{- if or .tls.enabled .tls.serverName .tls.caSecretName .tls.clientSecretName .apiKey.secretName }}
- name: TEMPORAL_TLS
  value: "true"
{{- end }}
{{- if .apiKey.secretName }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef:
      name: {{ .apiKey.secretName | quote }}
      key: {{ .apiKey.key | quote }}
{{- end }}
{{- with .tls.serverName }}
- name: TEMPORAL_TLS_SERVER_NAME
  value: {{ quote . }}
{{- end }}
{{- if .tls.caSecretName }}
- name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
  value: /etc/temporal/ca/ca.crt
{{- end }}
{{- if .tls.clientSecretName }}
- name: TEMPORAL_TLS_CLIENT_CERT_PATH
  value: /etc/temporal/client/tls.crt
- name: TEMPORAL_TLS_CLIENT_KEY_PATH
  value: /etc/temporal/client/tls.key
{{- end }}
{{- end -}}
