{{- $name := include "template-operator.name" . }}
{{- $values := .Values }}
{{- $temporal := .Values.temporal }}
{{- $embedded := not $temporal.address }}
{{- $repository := required "image.repository is required: build deploy/Dockerfile, push it, and name it here" .Values.image.repository }}
{{- if and $embedded (or $temporal.apiKey.secretName (compact (values $temporal.tls)) (ne $temporal.namespace "default")) }}
{{- fail "temporal.namespace, temporal.apiKey and temporal.tls need temporal.address" }}
{{- end }}
{{- $trusted := ternary (list "*") (prepend .Values.trustedNamespaces .Release.Namespace | uniq) (has "*" .Values.trustedNamespaces) }}
{{- $commands := ternary (dict "run" .Values.embedded) (dict "watcher" .Values.watcher "worker" .Values.worker) $embedded }}
{{- range $command, $settings := $commands }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}{{ if not $embedded }}-{{ $command }}{{ end }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "template-operator.labels" $ | nindent 4 }}
spec:
  {{- if $embedded }}
  # Temporal's database takes one writer.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "template-operator.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $command }}
  template:
    metadata:
      labels:
        {{- include "template-operator.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $command }}
        {{- with $values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "template-operator.serviceAccount" $ }}
      # A Service named temporal or template-operator would add variables that look like settings.
      enableServiceLinks: false
      securityContext: {{- include "template-operator.podSecurityContext" $ | nindent 8 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: "{{ $repository }}:{{ $values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args: {{ prepend $values.extraArgs $command | toJson }}
          env:
            {{- $env := dict
              "TRUSTED_NAMESPACES" (join "," $trusted)
              "CHART_REPOSITORIES" (join "," $values.chartRepositories)
              "ADOPT_EXISTING" (toString $values.adoptExisting)
              "PRUNE_LIMIT" (ternary "" (toString $values.pruneLimit) (kindIs "invalid" $values.pruneLimit))
              "TASK_QUEUE" $temporal.taskQueue
              "TEMPORAL_UI_URL" $temporal.uiUrl
              "TEMPORAL_PORT" (ternary (toString ($values.embedded.port | default 7233)) "" $embedded)
              "TEMPORAL_UI_PORT" (ternary (toString $values.embedded.uiPort) "" $embedded)
              "STATE_DIR" "/var/lib/template-operator"
              "MEMORY_LIMIT" (ternary "" (dig "limits" "memory" "" ($settings.resources | default dict) | default "") (eq $command "watcher"))
              "HTTP_ADDRESS" ":8080"
              "SDK_METRICS_ADDRESS" ":9090"
              "LOG_LEVEL" $values.logLevel
              "LOG_FORMAT" $values.logFormat
            }}
            {{- range $key, $value := $env }}
            {{- if $value }}
            - name: TEMPLATE_OPERATOR_{{ $key }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- if not $embedded }}
            {{- include "template-operator.temporalEnv" $temporal | nindent 12 }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: sdk-metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $settings.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/template-operator}
            - {name: tmp, mountPath: /tmp}
            {{- if $temporal.tls.caSecretName }}
            - {name: temporal-ca, mountPath: /etc/temporal/ca, readOnly: true}
            {{- end }}
            {{- if $temporal.tls.clientSecretName }}
            - {name: temporal-client, mountPath: /etc/temporal/client, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: state
          {{- if and $embedded $values.embedded.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $name }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with $temporal.tls.caSecretName }}
        - name: temporal-ca
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $temporal.tls.clientSecretName }}
        - name: temporal-client
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
