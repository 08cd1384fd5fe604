---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingjobs.trimtab.dev
spec:
  group: trimtab.dev
  scope: Namespaced
  names:
    kind: TrainingJob
    listKind: TrainingJobList
    plural: trainingjobs
    singular: trainingjob
    shortNames: [tj]
    categories: [trimtab]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Accelerator, type: string, jsonPath: .status.placement.accelerator}
    - {name: Chips, type: integer, jsonPath: .status.placement.chips}
    - {name: Capacity, type: string, jsonPath: .status.placement.capacity}
    - {name: Progress, type: string, jsonPath: .status.display.progress}
    - {name: Spend, type: string, jsonPath: .status.display.spend}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Pool, type: string, jsonPath: '.status.placement.pools[0]', priority: 1}
    - {name: Moves, type: integer, jsonPath: .status.migrations, priority: 1}
    - {name: Preemptions, type: integer, jsonPath: .status.preemptions, priority: 1}
    - {name: Message, type: string, jsonPath: .status.display.message, priority: 1}
    - {name: Cluster, type: string, jsonPath: .status.placement.cluster}
    schema:
      openAPIV3Schema:
        type: object
        description: >-
          A training run that Trimtab places on the GPU pool or TPU slice that finishes it for the least
          money, and moves when a move repays itself. "kubectl describe" shows each decision as an Event.
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            description: >-
              What to run and what it may run on. Only template and one of gpu, tpu and cpu are required. Everything
              but checkpoint.path can be edited; a running job saves and restarts if its pods would differ.
            required: [template]
            x-kubernetes-validations:
            - rule: has(self.gpu) || has(self.tpu) || has(self.cpu)
              fieldPath: .gpu
              message: 'set at least one of spec.gpu, spec.tpu and spec.cpu, for example gpu: {chips: 1}'
            - rule: >-
                !has(self.trainerContainer) ||
                self.template.spec.containers.exists(c, c.name == self.trainerContainer)
              fieldPath: .trainerContainer
              message: must be the name of one of spec.template.spec.containers
            - rule: has(self.checkpoint) == has(oldSelf.checkpoint)
              fieldPath: .checkpoint
              message: cannot be added or removed, because the work so far would be lost; delete the job and apply it again
            properties:
              framework:
                type: string
                description: >-
                  Chooses the launch variables the trainer gets, and informs the speed estimate: PyTorch is
                  assumed to be slower on TPUs.
                enum: [JAX, PyTorch, TensorFlow, Other]
                default: Other
              template:
                type: object
                description: >-
                  An ordinary pod template. Trimtab adds the node selector, tolerations, chip requests and
                  TRIMTAB_* variables, and sets restartPolicy to Never. One pod runs on each node. Its
                  priorityClassName decides who gets a scarce pool.
                required: [spec]
                properties:
                  metadata:
                    type: object
                    description: Labels and annotations for the pods.
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    type: object
                    description: A pod spec; see "kubectl explain pod.spec".
                    required: [containers]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      containers:
                        type: array
                        description: The trainer and any sidecars; see "kubectl explain pod.spec.containers".
                        minItems: 1
                        maxItems: 32
                        items:
                          type: object
                          required: [name]
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            name: {type: string, description: The container's name., minLength: 1, maxLength: 63}
              trainerContainer:
                type: string
                description: >-
                  The container that gets the chips, and whose exit code decides the result. Default: the
                  template's first.
                maxLength: 63
              overrides:
                type: array
                description: >-
                  Changes to the template for some accelerators, such as another image for TPUs. Those that
                  match are merged in order, lists by name as "kubectl patch" does.
                maxItems: 16
                items:
                  type: object
                  required: [accelerators, template]
                  properties:
                    accelerators:
                      type: array
                      description: gpu, tpu, cpu, or GKE label values such as nvidia-l4.
                      minItems: 1
                      maxItems: 32
                      items: &accelerator {type: string, minLength: 1, maxLength: 63}
                    template:
                      type: object
                      description: The part of a pod template to merge.
                      x-kubernetes-preserve-unknown-fields: true
              gpu:
                type: object
                description: Allows the job to run on GPUs. "{}" means the fewest GPUs of any type that hold the model.
                x-kubernetes-validations:
                - &minAtMostChips
                  rule: '!has(self.minChips) || !has(self.chips) || self.minChips <= self.chips'
                  fieldPath: .minChips
                  message: must not be more than chips
                - &maxAtLeastChips
                  rule: '!has(self.maxChips) || !has(self.chips) || self.maxChips >= self.chips'
                  fieldPath: .maxChips
                  message: must not be less than chips
                - &minAtMostMax
                  rule: '!has(self.minChips) || !has(self.maxChips) || self.minChips <= self.maxChips'
                  fieldPath: .minChips
                  message: must not be more than maxChips
                - rule: '!has(self.chipsPerNode) || !has(self.chips) || self.chips % self.chipsPerNode == 0'
                  fieldPath: .chipsPerNode
                  message: must divide chips, which is the total over all nodes
                - rule: '!has(self.chipsPerNode) || !has(self.maxChips) || self.chipsPerNode <= self.maxChips'
                  fieldPath: .chipsPerNode
                  message: must not be more than maxChips
                properties:
                  types:
                    type: array
                    description: >-
                      The GPU models allowed, as values of the node label cloud.google.com/gke-accelerator,
                      such as nvidia-h100-80gb. Default: any that fits.
                    maxItems: 32
                    items: *accelerator
                  chips: &chips
                    type: integer
                    description: >-
                      The total over all nodes. Default: the fewest that hold the model (or 1), kept from the
                      first start on.
                    minimum: 1
                    maximum: 65536
                  minChips: &minChips
                    <<: *chips
                    description: >-
                      Lets Trimtab halve chips down to this. Allowing several sizes is your promise that the
                      global batch stays the same on each. Default: chips.
                  maxChips: &maxChips
                    <<: *chips
                    description: 'Lets Trimtab double chips up to this, also after running out of memory. Default: chips.'
                  chipsPerNode:
                    <<: *chips
                    description: >-
                      Every pod gets exactly this many, and has a node to itself among the job's pods. Default: as many
                      as the pool's nodes have, with a preference for the fewest nodes.
              tpu:
                type: object
                description: Allows the job to run on TPU slices, which it takes whole.
                x-kubernetes-validations:
                - *minAtMostChips
                - *maxAtLeastChips
                - *minAtMostMax
                - rule: '!has(self.slices) || !has(self.chips) || self.chips % self.slices == 0'
                  fieldPath: .slices
                  message: must divide chips, which is the total over all slices
                properties:
                  types:
                    type: array
                    description: >-
                      The TPU generations allowed, as values of the node label
                      cloud.google.com/gke-tpu-accelerator, such as tpu-v6e-slice. Default: any that fits.
                    maxItems: 32
                    items: *accelerator
                  chips: *chips
                  minChips: *minChips
                  maxChips: *maxChips
                  slices:
                    type: integer
                    description: >-
                      Spreads the chips over this many multi-host slices of one shape, capacity and zone, each a
                      pool of its own. Default: 1.
                    minimum: 1
                    maximum: 256
                  topology:
                    type: string
                    description: 'Allows only slices of this shape, such as 4x4 or 2x2x2. Default: any.'
                    maxLength: 16
                    x-kubernetes-validations:
                    - rule: self.matches('^[1-9][0-9]{0,2}(x[1-9][0-9]{0,2}){1,2}$')
                      message: write it like 4x4 or 2x2x2
              cpu:
                type: object
                description: >-
                  "{}" allows the job to run as one pod with no accelerator, in a pool whose accelerator is cpu. The
                  template's CPU and memory requests give its size. A job that also has gpu or tpu, and a checkpoint,
                  moves to CPUs if it leaves its chips idle.
                maxProperties: 0
              pools:
                type: array
                description: 'Allows only the AcceleratorPools with these names; poolSelector still applies. Default: all.'
                maxItems: 256
                items: &name {type: string, minLength: 1, maxLength: 253}
              clusters:
                type: array
                description: >-
                  The clusters that the job may run in. The operator's own is named local, and "*" stands for all. The
                  job moves between them only if its checkpoint is in object storage. Default: [local].
                minItems: 1
                maxItems: 64
                items:
                  type: string
                  maxLength: 40
                  x-kubernetes-validations:
                  - rule: self == '*' || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    message: must be local, the name of one of the chart's members, or "*"
              after:
                type: array
                description: TrainingJobs in this namespace that must succeed first. Until then the job holds no chips.
                maxItems: 256
                items: *name
              poolSelector:
                type: object
                description: 'Allows only AcceleratorPools whose labels match. Default: all.'
                properties:
                  matchLabels:
                    type: object
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    additionalProperties: {type: string, maxLength: 63}
                  matchExpressions:
                    type: array
                    description: Requirements that must all hold.
                    maxItems: 32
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
                          maxItems: 64
                          items: {type: string, maxLength: 63}
              model:
                type: object
                description: What is trained. It decides what fits, and the speed estimate until there is a measurement.
                properties:
                  name:
                    type: string
                    description: >-
                      Later runs with this name, in this namespace and with the same kind of step, start from the
                      speeds that earlier ones measured. It is also the "model" label on the job's metrics.
                    maxLength: 253
                  parameters: &parameters
                    x-kubernetes-int-or-string: true
                    description: The number of parameters, such as 350M, 8B or 8e9.
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: >-
                        type(self) == int ? self > 0 :
                        self.matches('^(0*[1-9][0-9]*([.][0-9]+)?|0[.]0*[1-9][0-9]*)([kKmMbBtT]|[eE][+]?[0-9]{1,2})?$')
                      message: must be above zero; write it like 350M, 8B or 8e9
                  activeParameters:
                    <<: *parameters
                    description: >-
                      The parameters that one token uses in a mixture of experts, such as 13B of Mixtral's 47B. They
                      set the compute, while parameters set the memory and the network traffic.
                  architecture:
                    type: string
                    description: >-
                      A Transformer's speed is estimated from parameters and work.tokensPerStep, and a Sparse one is
                      counted as dense unless it has activeParameters. The others need work.flopsPerStep or work.expectedRuntime.
                    enum: [Transformer, Convolutional, Sparse, Other]
                    default: Transformer
                  precision:
                    type: string
                    description: >-
                      The number format of training. Chips that lack it are ruled out (T4 has no bf16).
                      Default: any chip is allowed, and 16 bits are assumed.
                    enum: [fp32, bf16, fp16, fp8]
                  method:
                    type: string
                    description: Full training needs far more memory per parameter than LoRA or QLoRA.
                    enum: [Full, LoRA, QLoRA]
                    default: Full
                  memory:
                    type: string
                    description: The accelerator memory needed over all chips, such as 160Gi. Overrides the estimate.
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('1M'))
                      message: must be more than a megabyte; write it like 160Gi
              work:
                type: object
                description: How much there is to do. For dollar estimates, give expectedRuntime, or steps with tokensPerStep or flopsPerStep.
                properties:
                  steps: &count
                    type: integer
                    description: The step at which training is complete. A step is the same work on every placement.
                    minimum: 1
                    maximum: 1000000000000
                  tokensPerStep:
                    <<: *count
                    description: Tokens in one global batch. With model.parameters, it gives the speed estimate.
                  flopsPerStep:
                    type: number
                    description: >-
                      Floating-point operations in one step over all chips, forward and backward, such as 2.5e13. It
                      gives the speed estimate of a model that tokens do not describe.
                    minimum: 1
                    maximum: 1.0e+24
                  stepsPerEpoch:
                    <<: *count
                    description: The number of steps per epoch, which status.cost.perEpochUSD needs.
                  globalBatchSize:
                    <<: *count
                    description: Sizes that do not divide it are ruled out. Gives TRIMTAB_BATCH_PER_CHIP.
                  expectedRuntime:
                    type: string
                    description: >-
                      Your guess, such as 30h or 2d, for the requested size on the first of types (or else the
                      fastest chip allowed, GPUs before TPUs). A measurement replaces it.
                    maxLength: 32
                    x-kubernetes-validations: &positiveDuration
                    - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$') && self.matches('[1-9]')
                      message: must be above zero; write it like 90s, 10m, 1h30m or 2d
              progress:
                type: object
                description: >-
                  How Trimtab reads the trainer's step: from a Prometheus gauge if there is one, and otherwise from the
                  log.
                default: {}
                properties:
                  metric:
                    type: string
                    description: The gauge's name.
                    default: training_step
                    maxLength: 200
                    x-kubernetes-validations:
                    - rule: self.matches('^[a-zA-Z_:][a-zA-Z0-9_:]*$')
                      message: must be a bare Prometheus metric name, like training_step
                  port:
                    type: integer
                    description: The port that serves /metrics. Trimtab marks it on the pods for scraping.
                    default: 9464
                    minimum: 1
                    maximum: 65535
                  logPattern:
                    type: string
                    description: >-
                      An RE2 pattern whose first group is the step, such as 'iter (\d+)'. A second group, if there is
                      one, is the total. Default: the progress bars and log lines of the common frameworks.
                    minLength: 1
                    maxLength: 500
                    x-kubernetes-validations:
                    # The API server has RE2's syntax too, so it refuses a pattern that does not compile.
                    - rule: "''.matches(self) ? self.contains('(') : self.contains('(')"
                      message: must be an RE2 pattern with a group around the step, like 'step (\d+)'
              checkpoint:
                type: object
                description: >-
                  Declares that the trainer resumes from path and saves on SIGTERM. Without it the job is never
                  moved, and takes spot only under SpotOnly or when it is known to be short.
                required: [path]
                properties:
                  path:
                    type: string
                    description: >-
                      A bucket URL, or a path on a lasting volume in the template, never an emptyDir. The trainer gets it as
                      TRIMTAB_CHECKPOINT_PATH.
                    minLength: 1
                    maxLength: 1024
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be edited, because the work so far would be lost; delete the job and apply it again
                  sizeGiB:
                    type: number
                    description: >-
                      The size of one checkpoint, which sets the egress of each save and restore outside its region. Default:
                      an estimate from model.parameters, or else 10.
                    minimum: 0
                    maximum: 1000000
                  region:
                    type: string
                    description: "The region of the checkpoint's bucket. Default: that of the local cluster."
                    maxLength: 63
                    x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      message: write it in lower case, like us-central1
                  interval:
                    type: string
                    description: How often the trainer saves by itself. It sets the expected cost of a preemption.
                    default: 10m
                    maxLength: 32
                    x-kubernetes-validations: *positiveDuration
                  saveTime:
                    type: string
                    description: How long a save takes. It sets the pods' grace period, and is part of the cost of a move.
                    default: 60s
                    maxLength: 32
                    x-kubernetes-validations:
                    - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$')
                      message: write it like 90s, 10m or 1h30m
                  portable:
                    type: boolean
                    description: The GPU and TPU variants read each other's checkpoints, so the job may move between them.
                    default: false
              goal:
                type: object
                description: What the job aims for, and the limits that it must keep to.
                properties:
                  optimize:
                    type: string
                    description: Cost finishes for the least money within the deadline; Time, as soon as possible.
                    enum: [Cost, Time]
                    default: Cost
                  deadline:
                    type: string
                    description: >-
                      When to be finished: a duration after creation, such as 48h or 2d, or an RFC 3339 time. The
                      job waits for cheaper capacity while there is slack, and pays or grows when there is not.
                      It steers, and never kills.
                    maxLength: 40
                    x-kubernetes-validations:
                    - rule: >-
                        (self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$') && self.matches('[1-9]')) ||
                        (self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$')
                        && timestamp(self) > timestamp('1970-01-01T00:00:00Z'))
                      message: write it like 48h, 2d or 2027-01-02T15:04:05Z
                  budgetUSD: &dollars
                    type: number
                    description: The job saves and is suspended before its spend passes this. Raise it to resume.
                    minimum: 0.0001
                    maximum: 1000000000
                  maxHourlyUSD:
                    <<: *dollars
                    description: Placements with a higher price are ruled out, even to meet the deadline.
              capacity:
                type: string
                description: >-
                  PreferSpot takes spot where it is cheaper and falls back when there is none. SpotOnly waits
                  for spot. OnDemand takes only what cannot be preempted, which includes flex-start.
                enum: [PreferSpot, SpotOnly, OnDemand]
                default: PreferSpot
              rightsizing:
                type: string
                description: >-
                  Auto moves the job when that repays itself. Recommend only says so, in the Rightsized
                  condition and an Event. Recommend and Disabled never stop a healthy attempt.
                enum: [Auto, Recommend, Disabled]
                default: Auto
              retries:
                type: integer
                description: How often the trainer may fail and be restarted. Preemptions and moves are free.
                default: 3
                minimum: 0
                maximum: 1000
              suspend:
                type: boolean
                description: Saves, stops and releases the chips until set back to false.
                default: false
              stallTimeout:
                type: string
                description: >-
                  An attempt that hangs this long is restarted, which uses a retry. It hangs if its step
                  stands still or its gauge goes missing, or if it reports no step and its chips are idle. Allow for
                  evaluation and saving. Default: a stall of 30m is reported, and nothing is restarted.
                maxLength: 32
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h|d))+$') && self.matches('[1-9]')
                  message: must be above zero; write it like 90s, 10m, 1h30m or 2d
              ttlSecondsAfterFinished:
                type: integer
                description: 'Deletes the job this long after it has succeeded or failed. Default: never.'
                minimum: 0
                maximum: 2147483647
          status:
            type: object
            description: Written by Trimtab, which keeps all it knows of the job here.
            properties:
              phase:
                type: string
                description: >-
                  Pending: nothing can take the job yet (see conditions). Provisioning: nodes or pods are
                  starting. Migrating: saving, or resuming after a move.
                enum: [Pending, Provisioning, Running, Migrating, Suspended, Succeeded, Failed]
              placement: &placement
                type: object
                description: Where the job runs, is about to run, or last ran.
                properties:
                  pools: {type: array, description: 'The AcceleratorPool, or one for each slice.', items: {type: string}}
                  accelerator: {type: string, description: The chip's GKE label value.}
                  chips: {type: integer, description: 'Chips over all nodes. In a CPU pool, the vCPUs that the job pays for.'}
                  nodes: {type: integer, description: 'Nodes, with one pod on each.'}
                  capacity: {type: string, description: 'Spot, OnDemand, FlexStart or Reserved.'}
                  hourlyUSD: {type: number, description: The price of these chips.}
                  cluster: {type: string, description: 'The member cluster, or local.'}
                  sidecarChips: {type: integer, description: Further chips on each node that other containers take. The price includes them.}
              target: &target
                type: object
                description: The placement being secured for the next attempt.
                properties:
                  placement: {<<: *placement, description: Where the next attempt will run.}
                  reason: {type: string, description: Why it was chosen.}
                  since: &time {type: string, format: date-time, description: When it was chosen.}
                  checked: {type: boolean, description: 'The pod passed a dry run, so nodes may be bought.'}
                  nodeNames: &nodeNames
                    type: array
                    description: The nodes held for it.
                    items: {type: string}
                  purpose: {type: string, description: 'Consolidation, Maintenance or Edit, if the move is not made to save money.'}
                  awaitsRoom: {type: boolean, description: Other jobs have yet to leave the chips that it will take.}
                  victims: {<<: *nodeNames, description: The UIDs of the jobs that save and make room for it.}
                  nominatedNodes: {<<: *nodeNames, description: What they free on these nodes is kept for it.}
                  hasDisplaced: {type: boolean, description: 'The jobs that it displaces have left, or Kueue may have evicted other jobs for it.'}
                  queuedSince: {<<: *time, description: When its wait in a queue began.}
                  workload: &workload
                    type: object
                    description: The Kueue Workload that holds its quota.
                    properties:
                      name: {type: string, description: 'The Workload. Each further slice has one too, with "-1", "-2" and so on.'}
                      queue: {type: string, description: The LocalQueue.}
                      clusterQueue: {type: string, description: The ClusterQueue.}
                      flavor: {type: string, description: 'The ResourceFlavor that was asked for, or that Kueue gave.'}
                      pending: {type: boolean, description: Kueue has no quota for it now.}
                      admitted: {type: boolean, description: 'Kueue has admitted it, so nodes may be bought.'}
                      topologyAware: {type: boolean, description: Kueue picks the nodes.}
                      partTime: {<<: *time, description: When Kueue first admitted only some of its slices.}
                  provisioningRequest: {type: string, description: 'How the names of its ProvisioningRequests begin, in a pool with queuedProvisioning.'}
                  lengthSeconds: {type: number, description: Nodes that expire must have this much life left.}
                  deliveryTime: {<<: *time, description: When the first nodes of a capacityRequest came.}
              capacityRequest: {<<: *target, description: "A placement that waits in Google's queue at no cost, while the job waits or runs elsewhere."}
              progress:
                type: object
                description: How far the job has come.
                properties:
                  step: {type: integer, description: The latest step read from the trainer.}
                  totalSteps: {type: integer, description: 'work.steps, or else the total that the log gave.'}
                  signal: {type: string, description: 'Where the step is read: Gauge or Log. Absent if the trainer has reported none.'}
                  done: {type: number, description: 'The share of the work done; without a step and a total, a guess that can pass 1.'}
                  stepsPerSecond: {type: number, description: The speed on the current placement.}
                  tokensPerSecond: {type: number, description: 'The speed on the current placement, in tokens per second.'}
                  mfu: {type: number, description: "Model FLOP utilisation: the share of the chips' 16-bit peak that the measured speed needs."}
                  source:
                    type: string
                    description: >-
                      Measured; Estimated, from the spec or another placement; or Unknown, when the spec does
                      not say how long the job is.
                  eta: {<<: *time, description: When the job should finish if it stays where it is.}
                  updateTime: {<<: *time, description: When these figures were brought up to date.}
              utilization:
                type: object
                description: The current attempt's use of its chips, from 0 to 1. Absent when unknown.
                properties:
                  compute: {type: number, description: Tensor core activity.}
                  memory: {type: number, description: Accelerator memory in use.}
              cost:
                type: object
                description: Dollars for the chips the job has held. Node boot and idle time go to the pool's status.
                properties:
                  spentUSD: {type: number, description: Spent so far. It never falls.}
                  projectedUSD: {type: number, description: The expected total if the job stays where it is.}
                  baselineUSD: {type: number, description: 'What the training alone would cost on on-demand capacity, at the size and on the first type asked for, or else the cheapest.'}
                  perEpochUSD: {type: number, description: The projected total for each epoch.}
                  perMillionTokensUSD: {type: number, description: The projected total for each million tokens.}
                  split:
                    type: object
                    description: What spentUSD bought. The rest of it is training since the last checkpoint.
                    properties:
                      usefulUSD: {type: number, description: Training that is saved.}
                      startupUSD: {type: number, description: From holding chips to the first step.}
                      lostUSD: {type: number, description: Training that a preemption or a failure may have undone.}
                      overlapUSD: {type: number, description: 'Saving for a planned stop, and holding the next placement meanwhile.'}
                  meter:
                    type: object
                    description: The exact running total, in millionths of a dollar.
                    properties:
                      settledMicroUSD: {type: integer, format: int64, description: Spent up to since.}
                      since: {<<: *time, description: When the open period began.}
                      hourlyMicroUSD: {type: integer, format: int64, description: The rate in the open period.}
              preemptions: {type: integer, description: 'Attempts lost to spot preemption, eviction or a deleted pod.'}
              migrations: {type: integer, description: Attempts stopped for a move.}
              failures: {type: integer, description: Attempts in which the trainer itself failed.}
              attempts:
                type: array
                description: The latest ten runs of the trainer, oldest first.
                items:
                  type: object
                  properties:
                    number: {type: integer, description: Counts from 1; the trainer gets it as TRIMTAB_ATTEMPT.}
                    placement: {<<: *placement, description: Where it ran.}
                    nodeNames: *nodeNames
                    reason: {type: string, description: Why it was placed there.}
                    gangComplete: {type: boolean, description: 'Every pod was created, so they may be scheduled.'}
                    startTime: {<<: *time, description: When its nodes were taken.}
                    runningTime: {<<: *time, description: When every trainer had started.}
                    trainingTime: {<<: *time, description: When the step gauge was first seen to advance.}
                    stopTime: {<<: *time, description: When its end was decided or noticed.}
                    endTime: {<<: *time, description: When every pod had ended.}
                    releaseTime: {<<: *time, description: 'When that was noticed, if later. The time between is the idle time of its pool.'}
                    readingTime: {<<: *time, description: The latest reading that went into measurements.}
                    limited: {type: boolean, description: Its batch Job has a deadline that backs the budget.}
                    profiled: {type: boolean, description: 'Its speed has been measured, and the metrics are still fresh.'}
                    firstStep: {type: integer, description: The first step read during it.}
                    startStep: {type: integer, description: The last step read before it.}
                    endStep: {type: integer, description: The last step read during it.}
                    costUSD: {type: number, description: 'Its cost, with that of holding the next nodes while it saved.'}
                    end: {type: string, description: 'Finished, Moved, Paused, Preempted, Failed, OutOfMemory, Stalled, Suspended, Edited, Displaced or NotStarted.'}
                    message: {type: string, description: Why it ended.}
                    cause: {type: string, description: 'Why it ended, in one word such as Crashed or SpotPreempted. Absent if it finished or was stopped on purpose.'}
                    fault: {type: string, description: 'Whose fault that was: Job, Node or Provider.'}
                    saveCutShort: {type: boolean, description: 'It was stopped on purpose, and killed before it had saved.'}
                    podHash: {type: string, description: A hash of the parts of the spec that its pods were made from.}
                    requests:
                      type: object
                      description: What each of its pods requests, whatever the spec now says.
                      properties:
                        cpus: {type: number, description: CPUs.}
                        memoryBytes: {type: number, description: Host memory.}
                    workload: *workload
                    queuedSince: {<<: *time, description: When its wait in a queue began.}
                    protectedUntil: {<<: *time, description: "It had waited so long that no other job's deadline displaces it before then."}
                    displacedBy: {type: string, description: The UID of the job that it made room for.}
                    provisioningRequest: {type: string, description: 'How the names of its ProvisioningRequests begin, if they brought all of its nodes.'}
                    clusterUID: {type: string, description: "The UID of its member cluster's namespace kube-system, until it ends."}
                    graceSeconds: {type: number, description: The grace period that its pods were made with.}
                    outdated: {type: boolean, description: 'The spec has been edited, so that its pods must be replaced.'}
                    extended: {type: boolean, description: The edits have also raised work.steps.}
                    quietTime: {<<: *time, description: 'Since when its step gauge has been missing, or its chips idle if it never had one.'}
                    advanceTime: {<<: *time, description: When the step gauge was last seen to change.}
                    failure:
                      type: object
                      description: The rank that failed first.
                      properties:
                        rank: {type: integer, description: Its TRIMTAB_NODE_RANK.}
                        pod: {type: string, description: Its pod.}
                        exitCode: {type: integer, description: The exit code of its trainer or init container.}
                        reason: {type: string, description: 'As Kubernetes puts it, such as Error, OOMKilled or Evicted.'}
                        lastWords: {type: string, description: The end of its log or termination message.}
              measurements:
                type: array
                description: What was measured on each accelerator, size and number of nodes, oldest first.
                items:
                  type: object
                  properties:
                    accelerator: {type: string, description: The chip's GKE label value.}
                    chips: {type: integer, description: Chips over all nodes.}
                    nodes: {type: integer, description: 'The nodes that the GPUs were on. Without it, the measurement stands for any number.'}
                    stepsPerSecond: {type: number, description: The speed.}
                    compute: {type: number, description: 'Tensor core activity, from 0 to 1.'}
                    memory: {type: number, description: 'The highest share of accelerator memory in use.'}
                    samples: {type: integer, description: Readings averaged; 0 if it comes from an earlier run.}
                    chipsIdle: {type: boolean, description: 'The job gave its chips no work, so it should be as fast on CPUs.'}
                    outdated: {type: boolean, description: 'The template has been edited since. It is dropped if the job now runs at another speed.'}
              startupSeconds: {type: number, description: The measured time from taking nodes to training.}
              outOfMemoryGiB: {type: number, description: The most accelerator memory that has proved too little.}
              setbacks:
                type: object
                description: The record of attempts without progress, which limits what the job may lose.
                properties:
                  fruitless: {type: integer, description: 'Attempts in a row that held chips and did not advance the job. From 3 on, it backs off.'}
                  strikes: {type: integer, description: 'Those of them that ended for a cause that is likely to recur. At 6, the job fails.'}
                  memoryGrowths: {type: integer, description: How often the job was given more accelerator memory after it ran out.}
                  unsuitedNodes: {type: integer, description: 'How often, since the job last started, nodes were bought that did not suit its pod. From 6 on, it fails unless another pool is open to it.'}
                  furthestStep: {type: integer, description: The highest step that any ended attempt reached.}
              giveUpTime: {<<: *time, description: 'When the job failed, if that was between attempts.'}
              observedGeneration: {type: integer, format: int64, description: The generation of the spec that the status describes.}
              revision:
                type: object
                description: What the spec was at that generation, so that Trimtab can tell what an edit changed.
                properties:
                  trainer: {type: string, description: 'A hash of all that goes into the pods, and of how they are watched.'}
                  placement: {type: string, description: A hash of the accelerators and pools that are allowed.}
                  step: {type: string, description: A hash of what makes a step the same work.}
                  limits: {type: string, description: A hash of the other fields that may decide whether the job fails.}
                  retries: {type: integer, description: spec.retries.}
                  steps: {type: integer, description: work.steps.}
                  failures: {type: integer, description: 'The failures before the last fix, which use no retry.'}
              succeededBefore:
                type: array
                description: The jobs of spec.after that have succeeded. They may since have been deleted.
                items: {type: string}
              alternatives:
                type: array
                description: The best few placements as the operator last ranked them, which "trimtab explain" shows.
                items:
                  type: object
                  properties:
                    placement: {<<: *placement, description: The pool and the size.}
                    hours: {type: number, description: The time to finish there.}
                    costUSD: {type: number, description: 'The cost to finish there, with that of any move.'}
                    stepsPerSecond: {type: number, description: The speed there.}
                    source: {type: string, description: 'Measured, Estimated or Unknown.'}
                    rejected: {type: string, description: Why the job cannot go there now.}
              refusedNodes:
                type: array
                description: Nodes on which the scheduler would not place this job's pod.
                items:
                  type: object
                  properties:
                    name: {type: string, description: The node.}
                    until: {<<: *time, description: When it may be offered again.}
              resumeFailed: {type: boolean, description: 'An attempt began far behind its checkpoint, so the job is no longer moved.'}
              deadlineAtRisk: {type: boolean, description: 'The job is expected to miss its deadline, or has missed it.'}
              deadlineProbability: {type: number, description: 'The probability of meeting the deadline, from 0 to 1. It is absent while the job is suspended, and while its length or the end of its wait in a queue is unknown. It is 0 if the budget will not cover the job.'}
              intervalAdvised: {type: boolean, description: 'Another checkpoint interval would save money, as the CheckpointCostly condition says.'}
              queue:
                type: object
                description: >-
                  Where the job stands while it waits for a full pool. To spare the API server, it is rewritten only
                  when the position or the wait has changed by a tenth.
                properties:
                  position: {type: integer, description: "Its place in that pool's queue, from 1."}
                  blockedBy: {<<: *nodeNames, description: Some jobs of this namespace that are in its way.}
                  expectedStart: {<<: *time, description: When it should get its chips. Absent if a job in its way has no known end.}
              queued:
                type: object
                description: The operator's own record of the job's place in a queue.
                properties:
                  pool: {type: string, description: The AcceleratorPool.}
                  since: {<<: *time, description: When the wait began.}
                  chips: {type: integer, description: The size that it waits for.}
                  overdue: {type: boolean, description: 'It has waited long enough, or is in such haste, that it keeps out later jobs of its own priority.'}
                  placement: {<<: *placement, description: What it waits for.}
                  turn: {<<: *time, description: 'Within one priority, the earliest turn is served first.'}
                  lengthSeconds: {type: number, description: How long it is expected to hold the chips.}
                  patient: {type: boolean, description: 'It could start there now, but waits for cheaper capacity.'}
                  late: {type: boolean, description: It is expected to start too late for its deadline.}
                  nominatedNodes: {<<: *nodeNames, description: Chips are being gathered for it on these nodes.}
                  backfillUntil: {<<: *time, description: Other jobs may use those chips if they will be gone by then.}
              injected:
                type: object
                description: What admission adds to each pod's requests, by sidecars or default requests.
                properties:
                  cpus: {type: number, description: CPUs.}
                  memoryBytes: {type: number, description: Host memory.}
              origin:
                type: object
                description: What the first start settled.
                properties:
                  accelerator: {type: string, description: 'The first chip, whose family a checkpoint that is not portable stays in.'}
                  gpuChips: {type: integer, description: The size of the first run on GPUs.}
                  tpuChips: {type: integer, description: The size of the first run on TPUs.}
              avoid:
                type: array
                description: Pools that this job could not start on, and leaves alone for a while.
                items:
                  type: object
                  properties:
                    pool: {type: string, description: The AcceleratorPool.}
                    until: {<<: *time, description: When it may be tried again.}
                    strikes: {type: integer, description: Failures in a row; each doubles the wait.}
                    refused: {type: boolean, description: The API server refused the pod.}
                    reason: {type: string, description: 'Set if the pod was accepted, but cannot run there.'}
                    message: {type: string, description: What went wrong.}
              conditions:
                type: array
                description: Admitted, Placed, Profiled, Rightsized, DeadlineAtRisk, Blocked, Stalled, ResumeFailed, CheckpointShared, CheckpointCostly, Maintenance, ClusterUnavailable, UpToDate, Succeeded and Failed.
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
              display:
                type: object
                description: Text for "kubectl get". Scripts should read the other fields.
                properties:
                  progress: {type: string, description: 'Such as 41%, step 120 if the total is not known, or unknown.'}
                  spend: {type: string, description: Such as $731.20.}
                  message: {type: string, description: What the job waits for or why it ended.}
