apiVersion: v2
name: ray-cluster
description: One RayCluster. It takes the values of KubeRay's chart of the same name.
type: application
version: 0.1.0
keywords: [ray, machine-learning]
annotations:
  artifacthub.io/license: Apache-2.0
