---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: acceleratorpools.trimtab.dev
spec:
  group: trimtab.dev
  scope: Cluster
  names:
    kind: AcceleratorPool
    listKind: AcceleratorPoolList
    plural: acceleratorpools
    singular: acceleratorpool
    categories: [trimtab]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Accelerator, type: string, jsonPath: .status.accelerator}
    - {name: Capacity, type: string, jsonPath: .spec.capacity}
    - {name: Scaling, type: string, jsonPath: .spec.scaling}
    - {name: Nodes, type: integer, jsonPath: .status.nodes}
    - {name: Busy, type: integer, jsonPath: .status.busyChips}
    - {name: Idle, type: integer, jsonPath: .status.idleChips}
    - {name: USD/node-hour, type: number, jsonPath: .status.nodeHourlyUSD}
    - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Back-off-until, type: string, jsonPath: .status.backoff.until}
    - {name: Cluster, type: string, jsonPath: .spec.cluster}
    schema:
      openAPIV3Schema:
        type: object
        description: One node pool, ComputeClass or Karpenter NodePool of GPUs, TPUs or CPUs that TrainingJobs may run on.
        required: [spec]
        x-kubernetes-validations:
        # An edit to these would make the pool lose sight of nodes that are still billed.
        - rule: >-
            !has(oldSelf.status) ||
            !(oldSelf.status.?history.?attempts.orValue(0) > 0 || (oldSelf.spec.scaling == 'Operator' &&
            (oldSelf.status.?nodes.orValue(0) > 0 || oldSelf.status.?idleMeter.?hourlyMicroUSD.orValue(0) > 0))) ||
            ((has(self.spec.machineType) ? has(oldSelf.spec.machineType) && self.spec.machineType == oldSelf.spec.machineType : !has(oldSelf.spec.machineType)) &&
            (has(self.spec.accelerator) ? has(oldSelf.spec.accelerator) && self.spec.accelerator == oldSelf.spec.accelerator : !has(oldSelf.spec.accelerator)) &&
            (has(self.spec.chipsPerNode) ? has(oldSelf.spec.chipsPerNode) && self.spec.chipsPerNode == oldSelf.spec.chipsPerNode : !has(oldSelf.spec.chipsPerNode)) &&
            (has(self.spec.topology) ? has(oldSelf.spec.topology) && self.spec.topology == oldSelf.spec.topology : !has(oldSelf.spec.topology)) &&
            (has(self.spec.computeClass) ? has(oldSelf.spec.computeClass) && self.spec.computeClass == oldSelf.spec.computeClass : !has(oldSelf.spec.computeClass)) &&
            (has(self.spec.nodeSelector) ? has(oldSelf.spec.nodeSelector) && self.spec.nodeSelector == oldSelf.spec.nodeSelector : !has(oldSelf.spec.nodeSelector)))
          fieldPath: .spec
          message: >-
            machineType, accelerator, chipsPerNode, topology, computeClass and nodeSelector cannot be edited while the pool runs
            jobs or has nodes that Trimtab must remove; wait until it is empty, or delete it, which empties it first
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            description: The pool's hardware, price and limits. For a GKE machine type, the catalog supplies the rest.
            x-kubernetes-validations:
            - rule: has(self.machineType) || has(self.computeClass) || (has(self.accelerator) && has(self.chipsPerNode))
              fieldPath: .machineType
              message: set machineType, or both accelerator and chipsPerNode
            - rule: '!has(self.maxNodes) || self.minNodes <= self.maxNodes'
              fieldPath: .minNodes
              message: must not be more than maxNodes
            - rule: self.scaling == 'Autoscaler' || (self.capacity != 'FlexStart' && !has(self.computeClass))
              fieldPath: .scaling
              message: must be Autoscaler for a pool with capacity FlexStart or a computeClass
            - rule: "!has(self.queuedProvisioning) || !self.queuedProvisioning || self.capacity == 'FlexStart'"
              fieldPath: .queuedProvisioning
              message: set capacity to FlexStart too
            - rule: '!has(self.queuedProvisioning) || !self.queuedProvisioning || !has(self.computeClass)'
              fieldPath: .queuedProvisioning
              message: GKE cannot combine it with a computeClass; remove one
            - rule: "!has(self.reservation) || self.capacity == 'Reserved'"
              fieldPath: .reservation
              message: set capacity to Reserved too
            - rule: '!has(self.reservation) || !has(self.reservation.name) || !has(self.computeClass)'
              fieldPath: .reservation
              message: name the reservation in the ComputeClass, and give only its times here
            - rule: >-
                !has(self.computeClass) || !has(self.nodeSelector) ||
                !('cloud.google.com/gke-nodepool' in self.nodeSelector || 'karpenter.sh/nodepool' in self.nodeSelector)
              fieldPath: .computeClass
              message: it takes the place of a node pool; remove that from nodeSelector
            properties:
              machineType:
                type: string
                description: >-
                  The GKE machine type, such as a3-highgpu-8g or ct6e-standard-4t. The catalog supplies its
                  accelerator, chipsPerNode and price.
                minLength: 1
                maxLength: 63
              accelerator:
                type: string
                description: >-
                  The chip's GKE label value, such as nvidia-l4 or tpu-v6e-slice; a value that starts with
                  "tpu" is a TPU, and cpu makes a pool for jobs with spec.cpu. Default: from machineType.
                minLength: 1
                maxLength: 63
              chipsPerNode:
                type: integer
                description: 'GPUs or TPU chips on each node, or vCPUs in a CPU pool. Default: from machineType.'
                minimum: 1
                maximum: 1024
              topology:
                type: string
                description: >-
                  For TPUs, the shape of the slice, such as 4x4. A shape with more chips than one node makes
                  the pool one multi-host slice, which comes and goes whole. Default: a single host.
                maxLength: 16
                x-kubernetes-validations:
                - rule: self.matches('^[1-9][0-9]{0,2}(x[1-9][0-9]{0,2}){1,2}$')
                  message: write it like 4x4 or 2x2x2
              capacity:
                type: string
                description: >-
                  Spot can be preempted. FlexStart waits in Google's queue, and then runs undisturbed for
                  maxRunDuration. Reserved is paid for in any case, so jobs are placed as if it were free, and
                  still charged its price.
                enum: [Spot, OnDemand, Reserved, FlexStart]
                default: OnDemand
              queuedProvisioning:
                type: boolean
                description: >-
                  The node pool was made with --enable-queued-provisioning, so Trimtab asks for all of a job's
                  nodes at once, through a ProvisioningRequest.
              maxRunDuration:
                type: string
                description: >-
                  How long the cloud lets a node run. Jobs save and move before then. Default: 7d for FlexStart, and
                  otherwise no limit.
                maxLength: 32
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$') && self.matches('[1-9]')
                  message: must be above zero; write it like 90s, 10m or 1h30m
              computeClass:
                type: string
                description: >-
                  A GKE ComputeClass with one rule, in place of a node pool. Its rule supplies machineType, topology
                  and capacity. Trimtab then neither taints nor names nodes, as Autopilot requires.
                minLength: 1
                maxLength: 63
              reservation:
                type: object
                description: The Compute Engine reservation of a pool with capacity Reserved.
                x-kubernetes-validations:
                - rule: '!has(self.project) || has(self.name)'
                  fieldPath: .project
                  message: set name too
                - rule: '!has(self.startTime) || !has(self.endTime) || self.startTime < self.endTime'
                  fieldPath: .endTime
                  message: must be after startTime
                properties:
                  name:
                    type: string
                    description: Pods select this reservation, which GKE needs in order to create nodes from it.
                    minLength: 1
                    maxLength: 63
                  project: {type: string, description: 'The project that shares it, if it is another one.', minLength: 1, maxLength: 63}
                  startTime: {type: string, format: date-time, description: No node is asked for before this.}
                  endTime:
                    type: string
                    format: date-time
                    description: The end of a calendar-mode reservation. Jobs save and move before it.
              cluster:
                type: string
                description: The cluster that has these nodes. It is local, or the name of one of the chart's members.
                default: local
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  message: must be local, or the name of one of the chart's members
                - rule: self == oldSelf
                  message: cannot be edited; create another pool for the other cluster
              region:
                type: string
                description: 'Chooses the catalog price, and the egress of checkpoints. Default: us-central1, or us-central2 for TPU v4.'
                maxLength: 63
              nodeHourlyUSD:
                type: number
                description: >-
                  The price of one node, host included. Overrides the catalog. A pool with no price from either
                  is never used.
                minimum: 0
                maximum: 100000
              discountPercent:
                type: number
                description: Taken off the price, whichever its source, such as 37 for a committed use discount.
                minimum: 0
                maximum: 99
              zones:
                type: array
                description: >-
                  The zones to add nodes in. A gang gets all its nodes in one of them, and the next is tried after
                  a stockout. Default: any.
                maxItems: 32
                items: {type: string, minLength: 1, maxLength: 63}
              tolerations:
                type: array
                description: >-
                  Added to every pod that Trimtab sends here, for the nodes' own taints. The GPU, TPU and GKE spot
                  taints need none.
                maxItems: 32
                items:
                  type: object
                  required: [key]
                  x-kubernetes-validations:
                  - rule: "!has(self.value) || self.value == '' || !has(self.operator) || self.operator == 'Equal'"
                    message: one with operator Exists takes no value
                  properties:
                    key: {type: string, description: The taint's key., minLength: 1, maxLength: 317}
                    operator: {type: string, description: 'Default: Equal.', enum: [Equal, Exists]}
                    value: {type: string, description: The taint's value., maxLength: 63}
                    effect: {type: string, description: 'Default: every effect.', enum: [NoSchedule, PreferNoSchedule, NoExecute]}
              nodeSelector:
                type: object
                description: >-
                  The labels of the pool's nodes; pods select them. Default: cloud.google.com/gke-nodepool equal
                  to this resource's name. With karpenter.sh/nodepool, the nodes come from Karpenter.
                maxProperties: 32
                additionalProperties: {type: string, maxLength: 63}
              namespaceSelector:
                type: object
                description: 'Only jobs in namespaces whose labels match may use the pool. Default: all.'
                properties:
                  matchLabels:
                    type: object
                    description: Labels that must all be present with these values.
                    additionalProperties: {type: string, maxLength: 63}
                  matchExpressions:
                    type: array
                    description: Requirements that must all hold.
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key: {type: string, description: The label., maxLength: 317}
                        operator:
                          type: string
                          description: How the label relates to values.
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          type: array
                          description: The values for In and NotIn.
                          items: {type: string, maxLength: 63}
              minNodes:
                type: integer
                description: With scaling Operator, the nodes to keep even when idle.
                default: 0
                minimum: 0
                maximum: 65536
              maxNodes:
                type: integer
                description: 'Trimtab asks for no more nodes than this. Default: no limit, or the hosts of a slice.'
                minimum: 0
                maximum: 65536
              maxNodesPerZone:
                type: integer
                description: "The same limit for each zone, which is what gcloud's --max-nodes sets. Default: none."
                minimum: 1
                maximum: 65536
              scaling:
                type: string
                description: >-
                  Who adds and removes nodes. Autoscaler: the cluster autoscaler, steered by pods. Operator:
                  Trimtab, through the GKE and Compute APIs; the node pool's autoscaling must be off. Fixed: nobody.
                enum: [Autoscaler, Operator, Fixed]
                default: Autoscaler
              idleTimeout:
                type: string
                description: With scaling Operator, how long a node may sit unused before it is removed.
                default: 2m
                maxLength: 32
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$')
                  message: write it like 90s, 10m or 1h30m
              provisionTimeout:
                type: string
                description: >-
                  How long a job waits for nodes, or for its pods to be scheduled, before it tries elsewhere. With
                  scaling Operator, a VM whose node is not Ready for this long is deleted.
                default: 10m
                maxLength: 32
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$') && self.matches('[1-9]')
                  message: must be above zero; write it like 90s, 10m or 1h30m
              paused:
                type: boolean
                description: Trimtab starts nothing here and neither adds nor removes nodes. Running jobs carry on.
                default: false
          status:
            type: object
            description: Written by Trimtab.
            properties:
              accelerator: {type: string, description: The chip's GKE label value.}
              nodes: {type: integer, description: Nodes that have joined the cluster.}
              zones: {type: array, description: 'The zones that it has nodes in, or can add them in, where all are known.', items: {type: string}}
              busyChips: {type: integer, description: Chips in use or held for a job.}
              idleChips: {type: integer, description: Chips on those nodes that nothing uses.}
              nodeHourlyUSD: {type: number, description: The price in use.}
              priceSource: {type: string, description: 'Where the price comes from, and its date.'}
              priceDate: {type: string, description: 'The date of that source, or the day on which spec.nodeHourlyUSD took this value.'}
              billingPrice:
                type: object
                description: The list price last read from the Cloud Billing Catalog, if the operator refreshes prices.
                properties:
                  subject: {type: string, description: 'The machine type, region and capacity that it is for.'}
                  nodeHourlyUSD: {type: number, description: The price of one node.}
                  date: {type: string, description: When it was read.}
              provisioning: {type: string, description: "Standard, Spot, Preemptible or FlexStart, as a GKE pool's nodes were last labelled. It overrules spec.capacity."}
              nodeTemplate:
                type: object
                description: What the pool's ComputeClass or Karpenter NodePool says of its nodes. It overrules the spec.
                properties:
                  machineType: {type: string, description: Their machine type.}
                  topology: {type: string, description: The shape of a TPU slice.}
                  capacity: {type: string, description: 'Spot, OnDemand, FlexStart or Reserved.'}
                  zones: {type: array, description: The zones that they may be in., items: {type: string}}
                  maxRunSeconds: {type: number, description: How long each may run.}
              problem:
                type: object
                description: Something outside the spec that keeps every job out of the pool.
                properties:
                  reason: {type: string, description: 'The cause, in one word.'}
                  message: {type: string, description: 'The cause, and what to change.'}
              refusal: {type: string, description: Why the API server refuses the pool's placeholder pods.}
              nodeLifetime:
                type: object
                description: How long the cloud has let the pool's nodes run. It overrules spec.maxRunDuration until the spec is edited.
                properties:
                  seconds: {type: number, description: From a node's creation to its end.}
                  since: {type: string, format: date-time, description: Only nodes that were created since then count.}
                  generation: {type: integer, format: int64, description: The generation of the spec at that time.}
              outstandingUntil: {type: string, format: date-time, description: 'Until then, Google may still deliver a TPU slice that did not come in time.'}
              idleUSD: {type: number, description: 'Dollars spent on chips that nothing used, node boot included.'}
              idleMeter:
                type: object
                description: The exact running total behind idleUSD, in millionths of a dollar.
                properties:
                  settledMicroUSD: {type: integer, format: int64, description: Spent up to since.}
                  since: &time {type: string, format: date-time, description: When the open period began.}
                  hourlyMicroUSD: {type: integer, format: int64, description: The rate in the open period.}
              releaseTime: {<<: *time, description: 'The latest releaseTime of an attempt that idleUSD already includes.'}
              deadNodes: {type: integer, description: Nodes that have not been Ready for longer than provisionTimeout.}
              outageTime: {<<: *time, description: 'When many nodes were last seen down at once. No dead VM is deleted until provisionTimeout after it.'}
              unreadyNodes:
                type: array
                description: Nodes that are billed and not Ready.
                items:
                  type: object
                  properties:
                    name: {type: string, description: The node.}
                    since: {<<: *time, description: When that was first seen.}
              idleNodes:
                type: array
                description: With scaling Operator, the nodes that nothing uses or waits for.
                items:
                  type: object
                  properties:
                    name: {type: string, description: The node.}
                    since: {<<: *time, description: When it fell idle.}
              removals:
                type: array
                description: The removals begun in the last minute, whose number is capped.
                items:
                  type: object
                  properties:
                    name: {type: string, description: The node.}
                    since: {<<: *time, description: When it was cordoned.}
              backoff:
                type: object
                description: Set after the pool failed to supply nodes.
                properties:
                  until: {<<: *time, description: No nodes are asked for before this.}
                  failures: {type: integer, description: Failures in a row; each doubles the wait.}
                  message: {type: string, description: What went wrong.}
              history:
                type: object
                description: What has been learned of the pool. Its sums fade by half each day.
                properties:
                  bootSeconds: {type: number, description: From asking for nodes to their being usable.}
                  runHours: {type: number, description: 'Hours that attempts have run here, each weighted by its exposure.'}
                  preemptions: {type: number, description: The number of attempts that were preempted during runHours.}
                  inStockHours: {type: number, description: 'Hours in which it had nodes to give. Outside spot, each request that it grants counts as one.'}
                  outOfStockHours: {type: number, description: Hours in which the pool had no nodes to give.}
                  attempts: {type: integer, description: Attempts here now.}
                  exposure: {type: number, description: 'Their risk of preemption together, where an attempt on one node has 1 and one on 16 nodes has 2.'}
                  advice:
                    type: object
                    description: Google's capacity advice for this spot pool, if the operator reads it. The estimates start from it.
                    properties:
                      obtainability: {type: number, description: 'How likely a request is to be granted, from 0 to 1.'}
                      uptimeSeconds: {type: number, description: Most nodes should last at least this long.}
                  requestTime: {<<: *time, description: When the nodes now awaited were first wanted.}
                  preemptionTime: {<<: *time, description: The latest preemption counted.}
                  updateTime: {<<: *time, description: When the sums were brought up to date.}
              conditions:
                type: array
                description: Ready says whether the pool can supply new nodes. Overlapping, CapacityDiffers and MachineTypeDiffers flag mistakes in the spec, RequestOutstanding a slice that Google has queued, DeadNodes flags nodes that stay NotReady, and Drained ends a drain.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string, description: The condition's name.}
                    status: {type: string, description: True or False.}
                    reason: {type: string, description: 'The cause, in one word.'}
                    message: {type: string, description: 'The cause, and what to change.'}
                    lastTransitionTime: {<<: *time, description: When status last changed.}
                    observedGeneration: {type: integer, format: int64, description: The generation of the spec it describes.}
