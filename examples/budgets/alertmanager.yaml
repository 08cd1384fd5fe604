# Sends each team the alerts about its own jobs and budgets. The rest, such as those about pools, go to the platform team.
route:
  receiver: platform
  group_by: [alertname, team]
  routes:
  - matchers: ['alertname=~"Trimtab.+"', 'team="vision"']
    receiver: vision
  - matchers: ['alertname=~"Trimtab.+"', 'team="nlp"']
    receiver: nlp
# Give each receiver its slack_configs, email_configs or the like.
receivers:
- name: platform
- name: vision
- name: nlp
