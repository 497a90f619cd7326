{{- if and (not .Values.temporal.address) .Values.embedded.persistence.enabled }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "template-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "template-operator.labels" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.embedded.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.embedded.persistence.size }}
{{- end }}
