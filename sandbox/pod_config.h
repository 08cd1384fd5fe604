// What a pod takes from ConfigMaps and Secrets. Each failure is worded as the kubelet words it.
#pragma once

#include <functional>

#include "base/json.h"

namespace trimtab::sandbox {

// Gets the object at a path of the API server.
using Lookup = std::function<Result<Json>(const std::string& path)>;

class PodConfig {
 public:
  PodConfig(Lookup lookup, std::string ns) : lookup_(std::move(lookup)), ns_(std::move(ns)) {}

  // The contents of a volume, by file name. Other kinds of volume have none.
  Result<Labels> filesOf(const Json& volume) const;
  // The variables that one entry of envFrom gives.
  Result<Labels> variablesOf(const Json& source) const;
  // The value that a configMapKeyRef or a secretKeyRef gives, unless it is optional and absent.
  Result<std::optional<std::string>> valueOf(const Json& valueFrom) const;

 private:
  Result<Labels> dataOf(bool secret, const Json& reference) const;

  Lookup lookup_;
  std::string ns_;
};

}  // namespace trimtab::sandbox
