# Agents dial each other's pod addresses. This service only lets Prometheus find them.
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: agent
  ports:
    - {name: metrics, port: 7442}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  # An agent is ready only once it has met a crowd, so one at a time would never get past the first.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: peermf
          args: [enrolled-agent]
          env:
            - {name: PEERMF_ENROLMENT, value: entry}
            - {name: PEERMF_TICKET, value: /ticket/ticket}
          ports:
            - {name: peers, containerPort: 7441}
            - {name: metrics, containerPort: 7442}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          # No limit, because what an agent needs follows the catalogue's size and the rule.
          resources:
            requests: {cpu: 25m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: ticket, mountPath: /ticket, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: ticket
          secret: {secretName: ticket}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
