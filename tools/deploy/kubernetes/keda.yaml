# The scaler already applies hysteresis, so KEDA only follows it. With min = 0 in front.toml, it goes to zero.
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
        # Add a namespace where Prometheus sees several clusters.
        query: max(reprise_scaler_wanted_replicas{model="HuggingFaceTB/SmolLM2-135M-Instruct"})
        threshold: "1"
        # Without the metric, the size stays as it is.
        ignoreNullValues: "false"
