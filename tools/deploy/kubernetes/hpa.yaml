# For a cluster with prometheus-adapter, whose rule for this external metric must take the max of one model's series.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: reprise-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: reprise-worker}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: reprise_scaler_wanted_replicas}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 0
      policies: [{type: Pods, value: 1, periodSeconds: 30}]
