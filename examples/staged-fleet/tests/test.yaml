apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [..]
cases:
  - name: each instance selects only its own Pods
    expect:
      - match: {kind: Deployment}
        count: 5
        assert: spec.selector.matchLabels.app == metadata.name
