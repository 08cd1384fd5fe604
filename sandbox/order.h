// A command for running stand-ins, such as "preempt" or "stockout".
#pragma once

#include <string>

namespace trimtab::sandbox {

struct Order {
  std::string name;
  std::string subject;  // a node, a pool, a pod or a manifest
  bool on = false;
  std::string zone;
  int count = 0;
  std::string resource;
};

}  // namespace trimtab::sandbox
