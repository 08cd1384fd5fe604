// YAML's documents as trees, with aliases not yet expanded. Private to base/.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <yaml-cpp/mark.h>

namespace trimtab::yaml_reader {

struct Node {
  // The type of a Plain scalar depends on its text.
  enum class Kind { Null, Plain, Text, Sequence, Mapping };

  Kind kind;
  YAML::Mark mark;
  std::string text;
  // A mapping's keys and values alternate. An alias points at its anchor's node, so there can be cycles.
  std::vector<const Node*> children;
};

// Counts what a file has used of the limits, and throws YAML::Exception once it is over one.
class Budget {
 public:
  void spend(const YAML::Mark& mark, std::size_t depth, std::size_t textBytes);

 private:
  int values_ = 0;
  std::size_t textBytes_ = 0;
};

// Hands over the root of each document that is not empty. Throws YAML::Exception at the first mistake.
// REQUIRES: `source` comes from prepareSource().
void forEachDocument(const std::string& source, const std::function<void(const Node&)>& onDocument);

}  // namespace trimtab::yaml_reader
