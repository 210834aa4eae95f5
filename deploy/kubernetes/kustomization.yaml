apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: peermf
labels:
  - pairs:
      app.kubernetes.io/name: peermf
    includeSelectors: true
resources:
  - namespace.yaml
  - entry.yaml
  - agents.yaml
  - network-policy.yaml
# To learn from a file of your own in place of generated data:
# components: [ratings]
images:
  # Add newName with the place to which you pushed the image.
  - name: peermf
    newTag: 0.2.0
replicas:
  - name: agent
    count: 48
configMapGenerator:
  - name: swarm
    literals:
      - LOSS=wmf
      - RULE=pooled
      - RANK=20
      - HOLDOUT=0.2
      - INTERVAL=0.5
      - REST=600
