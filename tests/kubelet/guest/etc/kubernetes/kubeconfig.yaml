apiVersion: v1
kind: Config
current-context: sandbox
contexts: [{name: sandbox, context: {cluster: sandbox, user: sandbox}}]
clusters: [{name: sandbox, cluster: {server: "https://10.96.0.1", certificate-authority: /seed/ca.crt}}]
users: [{name: sandbox, user: {client-certificate: /seed/admin.crt, client-key: /seed/admin.key}}]
