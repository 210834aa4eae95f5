apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: swarm
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    # Health and metrics, for a Prometheus in any namespace.
    - from:
        - namespaceSelector: {}
      ports:
        - port: 7442
        - port: 7444
