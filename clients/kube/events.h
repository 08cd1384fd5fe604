#pragma once

#include "clients/kube/client.h"

namespace trimtab::kube {

struct ObjectReference {
  std::string apiVersion;
  std::string kind;
  std::string ns;  // empty for a cluster-scoped object
  std::string name;
  std::string uid;
};

Result<> recordEvent(Client& client, const ObjectReference& about, const std::string& component, bool warning,
                     const std::string& reason, const std::string& message);

}  // namespace trimtab::kube
