apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [../template.yaml]
cases:
  - name: the migration and the app have one version
    instance: {template: ordered-app, parameters: {version: "2.0"}}
    expect:
      - match: {kind: Job}
        assert: &version spec.template.spec.containers[0].image.endsWith(':2.0')
      - {match: {kind: Deployment}, assert: *version}
