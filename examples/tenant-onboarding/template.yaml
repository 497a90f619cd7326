apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: tenant
spec:
  applyAs: {serviceAccount: onboarder}
  sync: {mode: revert}
  parameters:
    - {name: group, required: true, description: The group of people who work there.}
    - {name: cpu, value: "4"}
  gotemplate: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: {{ .instance.name }}
    ---
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: compute, namespace: {{ .instance.name }} }
    spec:
      hard: {cpu: {{ quote .parameters.cpu }} }
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: editors, namespace: {{ .instance.name }} }
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote .parameters.group }} }
