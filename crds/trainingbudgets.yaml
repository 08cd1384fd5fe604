---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingbudgets.trimtab.dev
spec:
  group: trimtab.dev
  scope: Namespaced
  names:
    kind: TrainingBudget
    listKind: TrainingBudgetList
    plural: trainingbudgets
    singular: trainingbudget
    shortNames: [tb]
    categories: [trimtab]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Limit-USD, type: number, jsonPath: .spec.limitUSD}
    - {name: Period, type: string, jsonPath: .spec.period}
    - {name: Spent, type: number, jsonPath: .status.spentUSD}
    - {name: Projected, type: number, jsonPath: .status.projectedUSD}
    - {name: Hourly, type: number, jsonPath: .status.hourlyUSD}
    - {name: Max-Hourly, type: number, jsonPath: .spec.maxHourlyUSD}
    - {name: Action, type: string, jsonPath: .spec.action}
    - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Reached")].reason'}
    - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Reached")].message'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A limit on what a group of TrainingJobs may spend together. A job keeps to every budget that covers it.
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            x-kubernetes-validations:
            - rule: has(self.limitUSD) || has(self.maxHourlyUSD)
              message: give limitUSD, maxHourlyUSD or both
            properties:
              jobSelector: &selector
                type: object
                description: 'Only TrainingJobs whose labels match are covered. Default: all.'
                properties:
                  matchLabels:
                    type: object
                    description: Labels that must all be present with these values.
                    maxProperties: 32
                    additionalProperties: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'}
                    x-kubernetes-validations:
                    - rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      message: each key must be the name of a label, such as team or example.com/team
                  matchExpressions:
                    type: array
                    description: Requirements that must all hold.
                    maxItems: 32
                    items:
                      type: object
                      required: [key, operator]
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: give values for In and NotIn, and none for Exists and DoesNotExist
                      - rule: '!format.qualifiedName().validate(self.key).hasValue()'
                        message: key must be the name of a label, such as team or example.com/team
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
              namespaceSelector:
                <<: *selector
                description: >-
                  In the operator's namespace, a budget covers the namespaces whose labels match, or all if this is
                  absent. Anywhere else, a budget covers its own namespace, and this is ignored.
              limitUSD:
                type: number
                description: What the jobs may spend in one period. With action Suspend, 0 stops every job at once, even one with no checkpoint.
                minimum: 0
                maximum: 1000000000
              period:
                type: string
                description: When the spend starts again from zero. Days, weeks and months begin at midnight UTC, and weeks on Monday. Total never ends.
                enum: [Day, Week, Month, Total]
                default: Month
              maxHourlyUSD:
                type: number
                description: What the jobs may spend per hour together. A job that would pass it waits.
                minimum: 0
                maximum: 1000000000
              action:
                type: string
                description: At the limit, Warn only reports, Hold also starts no new job, and Suspend also has running jobs save and stop.
                enum: [Warn, Hold, Suspend]
                default: Suspend
          status:
            type: object
            properties:
              spentUSD: {type: number, description: 'What the jobs have spent in this period, including those that have been deleted.'}
              projectedUSD: {type: number, description: 'What they should have spent by the end of the period, if nothing stopped them.'}
              hourlyUSD: {type: number, description: What they are spending per hour.}
              periodStart: {type: string, format: date-time, description: When this period began.}
              conditions:
                type: array
                description: Reached says whether a limit has been reached. SpecIgnored flags a part of the spec that has no effect.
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
                    lastTransitionTime: {type: string, format: date-time, description: When status last changed.}
                    observedGeneration: {type: integer, format: int64, description: The generation of the spec it describes.}
