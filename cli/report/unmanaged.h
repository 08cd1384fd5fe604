// Finds what goes on spending while the operator only observes.
#pragma once

#include "clients/kube/client.h"
#include "metrics/exporter.h"

namespace trimtab::report {

// Counts the jobs that hold chips, and the pools that have nodes which only Trimtab would remove. An empty
// list of namespaces means all of them. A cluster without the CRDs has neither.
Result<metrics::Unmanaged> countUnmanaged(kube::Client& client, const std::vector<std::string>& namespaces);

}  // namespace trimtab::report
