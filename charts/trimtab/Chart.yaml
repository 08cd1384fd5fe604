apiVersion: v2
name: trimtab
description: Finishes each GPU or TPU training job for the least money its deadline allows
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
