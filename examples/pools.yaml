# The sandbox's default pools. The timeouts are short because its nodes boot in two seconds.
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: l4-spot}
spec: {machineType: g2-standard-8, capacity: Spot, maxNodes: 4, scaling: Operator, idleTimeout: 10s, provisionTimeout: 1m}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: l4-on-demand}
spec: {machineType: g2-standard-8, capacity: OnDemand, maxNodes: 4, scaling: Operator, idleTimeout: 10s, provisionTimeout: 1m}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: a100-spot}
spec: {machineType: a2-highgpu-4g, capacity: Spot, maxNodes: 4, scaling: Operator, idleTimeout: 10s, provisionTimeout: 1m}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: a100-on-demand}
spec: {machineType: a2-highgpu-4g, capacity: OnDemand, maxNodes: 4, scaling: Operator, idleTimeout: 10s, provisionTimeout: 1m}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: v5e-16-spot}
spec: {machineType: ct5lp-hightpu-4t, topology: 4x4, capacity: Spot, maxNodes: 4, scaling: Operator, idleTimeout: 10s, provisionTimeout: 1m}
---
apiVersion: trimtab.dev/v1alpha1
kind: AcceleratorPool
metadata: {name: cpu-spot}
spec: {machineType: n2-standard-8, capacity: Spot, maxNodes: 4, scaling: Operator, idleTimeout: 10s, provisionTimeout: 1m}
