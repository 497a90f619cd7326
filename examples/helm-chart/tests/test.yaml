apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [..]
charts: {cache: ../chart}
cases:
  - name: the instance's memory and labels reach the chart
    expect:
      - match: {kind: Deployment}
        assert: >-
          '1gb' in spec.template.spec.containers[0].args &&
          spec.template.metadata.labels.team == 'shop'
  - name: memory needs a unit
    instance: {template: cache, parameters: {memory: "512"}}
    expectFailure: InvalidParameter
