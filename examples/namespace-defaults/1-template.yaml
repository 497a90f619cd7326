apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata: {name: namespace-defaults, namespace: platform}
spec:
  applyAs: {serviceAccount: onboarder}
  sync: {mode: strict}
  targetNamespaces:
    selector: {matchLabels: {example.com/tenant: "true"}}
    explicit: {allow: {literal: [payments, search]}}
  parameters:
    - {name: cpu, value: "4"}
    - name: login
      disableOverride: true
      valueFrom: {secretKeyRef: {name: registry, key: .dockerconfigjson}}
  gotemplate: |
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: compute}
    spec: {hard: {cpu: {{ quote .parameters.cpu }} }}
    ---
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: same-namespace-only}
    spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: editors}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: [{kind: Group, name: "{{ .instance.namespace }}-team"}]
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: registry}
    type: kubernetes.io/dockerconfigjson
    data: {.dockerconfigjson: {{ b64enc .parameters.login }} }
