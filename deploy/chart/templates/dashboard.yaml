{{- if .Values.metrics.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "template-operator.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "template-operator.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  template-operator.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
