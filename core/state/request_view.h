// A ProvisioningRequest that Trimtab has made.
#pragma once

#include <string>

namespace trimtab::core {

struct RequestView {
  std::string ns;
  std::string name;
  std::string uid;            // It is empty if the API server refused to create it.
  std::string resizeRequest;  // Its nodes carry this name in a label, once GKE has accepted it.
  std::string failure;        // Why it will never be granted.
  bool lapsed = false;        // It was granted, and GKE no longer keeps its nodes.

  bool operator==(const RequestView&) const = default;
};

}  // namespace trimtab::core
