# The scaler has damped its count already, so KEDA only follows it. This can go down to zero.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: reprise-worker
spec:
  scaleTargetRef: {name: reprise-worker}
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 5
  cooldownPeriod: 30
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 0
          policies: [{type: Pods, value: 1, periodSeconds: 30}]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        query: max(reprise_scaler_wanted_replicas)
        threshold: "1"
        # Without the metric, the size stays as it is.
        ignoreNullValues: "false"
