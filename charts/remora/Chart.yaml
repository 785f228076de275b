apiVersion: v2
name: remora
description: Runs Ray on Kubernetes. A drop-in replacement for the KubeRay operator.
type: application
version: 0.1.0
appVersion: dev
keywords: [ray, operator, machine-learning]
annotations:
  # The default of image.repository, for values that name KubeRay's image.
  remora.ray.io/image: remora/operator
  artifacthub.io/license: Apache-2.0
