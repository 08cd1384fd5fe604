#pragma once

#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace trimtab {

struct YamlDocument {
  Json value;
  std::map<std::string, int> lines;  // by field path, such as "spec.overrides[0].template"

  // The line of the field, or of the nearest enclosing field that is there.
  int lineOf(std::string path) const;
};

// Every document that is not empty, with scalars typed and anchors merged as kubectl does it.
Result<std::vector<YamlDocument>> parseYaml(std::string text);

// In block style. Text that could be read as anything else is quoted.
std::string dumpYaml(const Json& value);

}  // namespace trimtab
