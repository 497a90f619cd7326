{{- if .Values.metrics.prometheusRule }}
{{- $alerts := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range $group := $alerts.groups }}
{{- range $group.rules }}
{{- $section := trimPrefix "docs/runbook.md" .annotations.runbook_url }}
{{- $_ := set .annotations "runbook_url" (print $.Values.metrics.runbookUrl $section) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "template-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "template-operator.labels" . | nindent 4 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
