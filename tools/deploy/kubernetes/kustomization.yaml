# Two nodes with a gateway, a router, a shard and a scaler each, and workers that KEDA or an HPA scales.
#
#     head -c 32 /dev/urandom | base64 | kubectl create secret generic reprise --from-file=secret=/dev/stdin
#     kubectl apply -k tools/deploy/kubernetes
#     kubectl apply -f tools/deploy/kubernetes/keda.yaml    # or hpa.yaml
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [front.yaml, workers.yaml]
configMapGenerator:
  - name: reprise
    files: [front.toml, worker.toml]
images:
  - name: reprise
    newName: reprise # The image that the Containerfile builds, where the cluster can pull it.
    newTag: 0.1.0
