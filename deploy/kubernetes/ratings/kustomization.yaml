# Gives the enrolment service the file ratings.csv from a volume claim of yours named "ratings".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet, name: entry}
    patch: |-
      - op: add
        path: /spec/template/spec/initContainers/0/args/-
        value: --ratings=/ratings/ratings.csv
      - op: add
        path: /spec/template/spec/initContainers/0/volumeMounts/-
        value: {name: ratings, mountPath: /ratings, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: ratings, persistentVolumeClaim: {claimName: ratings, readOnly: true}}
