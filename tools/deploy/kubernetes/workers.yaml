apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reprise-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: reprise-worker}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reprise-worker
spec:
  # The new pod is warm before the old one drains, and receives its KV cache.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: reprise-worker}
  template:
    metadata:
      labels: {app: reprise-worker}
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
          args: [node, /etc/reprise/worker.toml, worker, --as, $(POD_NAME), --listen, "$(POD_IP):7400"]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: link, containerPort: 7400}
            - {name: http, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 1
          # Slow enough for a drain.
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 30
            failureThreshold: 10
          resources:
            # For a GPU, add nvidia.com/gpu: 1 to the limits, and take the sizes out of worker.toml.
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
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
