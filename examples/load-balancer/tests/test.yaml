apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [../template.yaml]
cases:
  - name: the Service leads to the app's port
    instance:
      name: shop
      template: public-app
      parameters: {image: "shop:2.4.1", port: 9000}
    expect:
      - match: {kind: Deployment}
        assert: spec.template.spec.containers[0].ports[0].containerPort == 9000
      - {match: {kind: Service}, assert: "spec.ports[0].targetPort == 'http'"}
      - {match: {kind: Ingress}, count: 0}
    snapshot: true
  - name: an image with a space is refused
    instance: {template: public-app, parameters: {image: my shop}}
    expectFailure: InvalidParameter
