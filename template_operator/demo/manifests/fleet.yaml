apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: checkout
spec:
  sync:
    mode: revert
  rollout:
    minSoak: 5s  # The default is 30s.
    stages:
      - {name: canary, selector: {matchLabels: {tier: canary}}}
      - {name: early, count: 25%}
  gotemplate: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .instance.name }}
    spec:
      selector:
        matchLabels: {app: {{ .instance.name }}}
      template:
        metadata:
          labels: {app: {{ .instance.name }}}
        spec:
          containers:
            - name: main
              image: registry.example.com/checkout:1.0
