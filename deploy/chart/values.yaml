image:
  # No image is published: build deploy/Dockerfile and push it to your registry.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Namespaces whose Templates and instances may reach into others. The release's own always may.
# ["*"] trusts all.
trustedNamespaces: []
# The URL prefixes from which Templates in other namespaces may pull charts. Empty: any with TLS.
chartRepositories: []
# Take over existing objects that no instance owns.
adoptExisting: false
# The default of sync.pruneLimit: a number, or a percentage such as "25%". Empty leaves only
# the built-in limits, and "100%" lifts those too.
pruneLimit: ""
logLevel: info
logFormat: json

temporal:
  # HOST:PORT of a Temporal cluster or Temporal Cloud. Empty: one pod with an embedded server.
  address: ""
  namespace: default
  # Clusters that share a Temporal namespace need a queue each.
  taskQueue: template-operator
  # The base of links to workflows.
  uiUrl: ""
  apiKey:
    # A Secret in the release's namespace. Turns TLS on.
    secretName: ""
    key: api-key
  tls:
    # Any other setting here turns it on too.
    enabled: false
    serverName: ""
    # A Secret with ca.crt, for a server that the system's roots don't cover.
    caSecretName: ""
    # A Secret with tls.crt and tls.key, for mutual TLS.
    clientSecretName: ""

# Without temporal.address.
embedded:
  # Temporal's API and UI are on the pod's loopback: reach them with kubectl port-forward.
  port: 7233
  uiPort: 8233
  persistence:
    # Without a volume a restart loses the workflows' histories, but no object and no status.
    enabled: true
    size: 2Gi
    storageClassName: ""
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 3Gi}

# With temporal.address.
watcher:
  # One is active, the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}
worker:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    # A single render may take 512 MiB.
    limits: {memory: 2Gi}

crds:
  # Installs and upgrades them. An uninstall always leaves them.
  install: true

rbac:
  create: true
  # The kinds that trusted Templates without applyAs may render. Add yours under additionalRules.
  renderRules:
    - apiGroups: [""]
      resources: [configmaps, secrets, serviceaccounts, services]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [apps]
      resources: [deployments]
      verbs: [get, list, watch, create, patch, delete]
    - apiGroups: [templates.v2.stakater.com]
      resources: [templateinstances]
      verbs: [get, list, watch, create, patch, delete]
  additionalRules: []
  # What all other Templates without applyAs may render, besides instances and what `edit` may.
  tenantRules: []
  # If those rules let it delete Namespaces, it may also list every kind, to look inside one first.
  # Without that, a Namespace is released instead of deleted.
  lookInsideNamespaces: true
  # Needed by Templates with applyAs, and by instances with a serviceAccountRef.
  impersonateServiceAccounts: true
  # Needed by sync.mode: strict, a set's lock, deletionProtection and the warnings of parameters.
  manageAdmissionPolicies: true
  # Who may see the descriptions and parameters of published Templates.
  catalogGroups: ["system:authenticated"]
  # The least of the built-in roles view, edit and admin that gains each right. Empty: none does.
  aggregate:
    # Of Templates, instances and sets.
    read: ""
    # And sets. Gives the use of the namespace's Secrets and ServiceAccounts, and of open Templates.
    writeInstances: ""
    # Gives the use of the namespace's ServiceAccounts, and in a trusted one the operator's rights.
    writeTemplates: ""

serviceAccount:
  create: true
  # Defaults to the release's full name.
  name: ""
  annotations: {}

metrics:
  # These two need the Prometheus operator.
  podMonitor: false
  prometheusRule: false
  # Further labels of both, by which a Prometheus may select them.
  labels: {}
  # Where your people can read docs/runbook.md. Each alert links to its section.
  runbookUrl: docs/runbook.md
  # A ConfigMap with the label grafana_dashboard, for Grafana's sidecar.
  dashboard: false

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# On OpenShift, which assigns IDs itself, each 65532 above is left out unless this is set.
keepUserOnOpenShift: false
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
