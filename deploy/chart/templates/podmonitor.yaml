{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "template-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "template-operator.labels" . | nindent 4 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "template-operator.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
    - port: sdk-metrics
{{- end }}
