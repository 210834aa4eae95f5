# The enrolment and bootstrap services. They share a pod only so that one can hand the other its invitation.
apiVersion: v1
kind: Service
metadata:
  name: entry
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: entry
  ports:
    - {name: bootstrap, port: 7440}
    - {name: enrol, port: 7443}
    - {name: metrics, port: 7442}
    - {name: swarm-metrics, port: 7444}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: entry
spec:
  serviceName: entry
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: entry
  template:
    metadata:
      labels:
        app.kubernetes.io/component: entry
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: enrol
          image: peermf
          restartPolicy: Always
          args:
            - enrol
            - /state
            - --bootstrap=entry:7440
            - --bootstrap-invitation=/bootstrap/invitation
            - --loss=$(LOSS)
            - --rule=$(RULE)
            - --rank=$(RANK)
            - --holdout=$(HOLDOUT)
            - --interval=$(INTERVAL)
            - --rest=$(REST)
          envFrom:
            - configMapRef: {name: swarm}
          env:
            - {name: PEERMF_TICKET, value: /ticket/ticket}
            - {name: PEERMF_HEALTH_PORT, value: "7444"}
          ports:
            - {name: enrol, containerPort: 7443}
            - {name: swarm-metrics, containerPort: 7444}
          startupProbe:
            httpGet: {path: /healthz, port: 7444}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: 7444}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: ticket, mountPath: /ticket, readOnly: true}
            - {name: bootstrap, mountPath: /bootstrap}
            - {name: enrol-tmp, mountPath: /tmp}
      containers:
        - name: bootstrap
          image: peermf
          args: [bootstrap, /bootstrap/invitation]
          ports:
            - {name: bootstrap, containerPort: 7440}
            - {name: metrics, containerPort: 7442}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 96Mi}
          securityContext: *confined
          volumeMounts:
            - {name: bootstrap, mountPath: /bootstrap, readOnly: true}
            - {name: bootstrap-tmp, mountPath: /tmp}
      volumes:
        - name: ticket
          secret: {secretName: ticket}
        - {name: bootstrap, emptyDir: {medium: Memory}}
        - {name: enrol-tmp, emptyDir: {}}
        - {name: bootstrap-tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
