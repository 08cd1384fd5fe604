// The flags that say where Prometheus is. The operator and the CLI share them.
#pragma once

#include <CLI/CLI.hpp>

#include "metrics/prometheus.h"

namespace trimtab::metrics {

inline void addPrometheusFlags(CLI::App& app, PrometheusOptions& options, const std::string& withoutIt) {
  const auto add = [&](const char* flag, auto& value, const std::string& description) {
    return app.add_option(flag, value, description)->group("Prometheus");
  };
  add("--prometheus-url", options.url, withoutIt);
  auto* token =
      add("--prometheus-token-file", options.tokenFile, "Holds a bearer token; read for each query");
  auto* user = add("--prometheus-user", options.user, "For basic authentication")->excludes(token);
  user->needs(
      add("--prometheus-password-file", options.passwordFile, "Holds that user's password")->needs(user));
  add("--prometheus-ca-file", options.caFile, "The only authority to trust, in PEM");
  add("--prometheus-header", options.headers, "NAME=VALUE, such as a tenant's X-Scope-OrgID; may be repeated")
      ->allow_extra_args(false);
  add("--prometheus-cluster", options.cluster,
      "This cluster's name, if the server holds several clusters' series");
}

}  // namespace trimtab::metrics
