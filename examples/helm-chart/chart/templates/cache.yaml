apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name | quote }}
  template:
    metadata:
      labels: {{ merge (dict "app" .Release.Name) .Values.podLabels | toJson }}
    spec:
      containers:
        - name: cache
          image: {{ .Values.image | quote }}
          args: [--maxmemory, {{ .Values.maxMemory | quote }}]
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector:
    app: {{ .Release.Name | quote }}
  ports:
    - port: 6379
