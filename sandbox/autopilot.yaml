# What GKE Autopilot refuses, as far as Trimtab could meet it. The lists of keys and the constraints' names come from
# refusals that users have published. That nodes can be neither named nor edited is the strictest reading of its docs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: autopilot-pods}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
  - name: selector
    expression: object.spec.?nodeSelector.orValue({})
  - name: terms
    expression: >-
      object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]) +
      object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([]).map(each, each.preference)
  - name: hasClass
    expression: "'cloud.google.com/compute-class' in variables.selector"
  - name: allowed
    expression: >-
      ['cloud.google.com/compute-class', 'topology.kubernetes.io/region', 'topology.kubernetes.io/zone',
       'cloud.google.com/gke-accelerator-count', 'cloud.google.com/gke-tpu-topology', 'cloud.google.com/gke-tpu-accelerator'] +
      (variables.hasClass ? [] :
       ['cloud.google.com/machine-family', 'cloud.google.com/gke-spot', 'cloud.google.com/gke-accelerator',
        'kubernetes.io/os', 'kubernetes.io/arch'])
  validations:
  - expression: >-
      variables.selector.all(key, key in variables.allowed) &&
      variables.terms.all(term, !has(term.matchFields) && term.?matchExpressions.orValue([]).all(each, each.key in variables.allowed))
    messageExpression: >-
      '[denied by autogke-node-affinity-selector-limitation] Autopilot only allows labels with keys: ' + variables.allowed.join(',')
    reason: Invalid
  - expression: >-
      variables.hasClass || 'cloud.google.com/gke-accelerator' in variables.selector ||
      object.spec.containers.all(each, !('nvidia.com/gpu' in each.?resources.?limits.orValue({})))
    message: "[denied by autogke-gpu-limitation] A pod that requests GPUs must select an accelerator or a compute class"
  - expression: >-
      !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
      object.spec.containers.all(each, !each.?securityContext.?privileged.orValue(false))
    message: "[denied by autogke-disallow-privilege] Privileged containers and host namespaces are not allowed"
  - expression: >-
      object.metadata.?annotations[?'cluster-autoscaler.kubernetes.io/safe-to-evict'].orValue('') != 'false' ||
      !object.spec.?tolerations.orValue([]).exists(each, each.?key.orValue('') == 'cloud.google.com/gke-spot')
    message: "[denied by autogke-extended-duration-pod-limitation] A Spot Pod cannot ask for an extended run time"
  # Autopilot accepts such a pod, but gives it a node that no other pod has brought. A refusal shows that sooner.
  - expression: object.metadata.?annotations[?'cluster-autoscaler.kubernetes.io/safe-to-evict'].orValue('') != 'false'
    message: The sandbox has no nodes for extended-duration Pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: autopilot-pods}
spec: {policyName: autopilot-pods, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: autopilot-nodes}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [nodes]}
  validations:
  - expression: >-
      !request.userInfo.username.startsWith('system:serviceaccount:') ||
      request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    message: "[denied by autogke-no-node-updates] Nodes are managed by GKE"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: autopilot-nodes}
spec: {policyName: autopilot-nodes, validationActions: [Deny]}
