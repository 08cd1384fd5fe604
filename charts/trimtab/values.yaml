serviceAccount:
  # The operator runs as this ServiceAccount, in the release's namespace.
  name: trimtab-operator
