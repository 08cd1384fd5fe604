#pragma once

#include <string>
#include <vector>

namespace trimtab::api {

// Returns the region that these Google Cloud zones lie in, or an empty string if there are none.
inline std::string regionOfZones(const std::vector<std::string>& zones) {
  return zones.empty() ? "" : zones.front().substr(0, zones.front().rfind('-'));
}

}  // namespace trimtab::api
