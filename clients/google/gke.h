// GKE: slices are sized through the GKE API, and other pools through their Compute instance groups,
// since only those can grow one zone or remove a chosen node.
#pragma once

#include <memory>

#include "clients/google/cloud.h"
#include "clients/http/http.h"

namespace trimtab::google {

struct GkeOptions {
  std::string cluster;                          // projects/PROJECT/locations/LOCATION/clusters/NAME
  std::shared_ptr<http::HttpClient> container;  // both add their own credentials
  std::shared_ptr<http::HttpClient> compute;
  std::function<bool()> mayWrite;  // asked just before each change
  std::stop_token stop;
};

Result<std::unique_ptr<Cloud>> connectToGke(GkeOptions options);

}  // namespace trimtab::google
