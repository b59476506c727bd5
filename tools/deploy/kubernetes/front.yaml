apiVersion: v1
kind: Service
metadata:
  name: reprise
spec:
  selector: {app: reprise-front}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Nodes find each other before they are ready.
apiVersion: v1
kind: Service
metadata:
  name: reprise-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: reprise-front}
  ports:
    - {name: link, port: 7400}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reprise-front
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: reprise-front}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: reprise-front
spec:
  serviceName: reprise-nodes
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: reprise-front}
  template:
    metadata:
      labels: {app: reprise-front}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      # Up to drain_s for the replies, and as long again for the drain handoff of the cache.
      terminationGracePeriodSeconds: 270
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reprise
          image: reprise
          args: [node, /etc/reprise/front.toml, front, --as, $(POD_NAME), --listen, "$(POD_NAME).reprise-nodes:7400"]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: link, containerPort: 7400}
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 1
          # Slow enough for a drain, in which a gateway stops listening.
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 30
            failureThreshold: 10
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/reprise}
            - {name: secret, mountPath: /run/secrets/reprise}
            - {name: models, mountPath: /var/lib/reprise}
      volumes:
        - name: config
          configMap: {name: reprise}
        - name: secret
          secret: {secretName: reprise, defaultMode: 0440}
        - name: models
          emptyDir: {}
