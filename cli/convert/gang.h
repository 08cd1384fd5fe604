// What the reader of each kind of workload produces, and the notes that it leaves on the way.
#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace trimtab::cli {

// The kubelet expands these in a container's command, arguments and variables.
inline constexpr const char* kRank = "$(TRIMTAB_NODE_RANK)";
inline constexpr const char* kNodes = "$(TRIMTAB_NODES)";
inline constexpr const char* kFirstHost = "$(TRIMTAB_COORDINATOR_HOST)";

// Pods that start together, and so become one TrainingJob.
struct Gang {
  std::string path;  // This is where the source has the pod template.
  Json pod;
  std::int64_t pods = 1;  // Each group has this many.
  std::int64_t groups = 1;
  Json spec = Json::object();  // These are the TrainingJob's fields that the reader has settled.
  std::string trainer;         // It is empty unless the source's kind names the container.
  std::string suffix;          // It follows the source's name, if the source gives several gangs.
  Labels variables;            // The source's controller sets these in the trainer.
  Labels fields;               // It sets these labels and annotations, which containers may read.
  // Rank 0's host name is these parts joined by hyphens, then a dot and the subdomain if there is one.
  std::vector<std::string> firstHost;
  std::string subdomain;
};

// Collects what differs from the source, and the first reason why it cannot be converted.
class Remarks {
 public:
  void note(std::string text);
  void refuse(std::string reason);
  // Notes every field of the object that is not one of `taken`.
  void noteOthers(const Json& object, const std::string& path, std::initializer_list<std::string_view> taken);
  // Returns the whole number in a field, or `fallback` if the field is absent or refused.
  std::int64_t count(const Json& object, const std::string& path, const char* key, std::int64_t fallback,
                     std::int64_t minimum = 0);

  std::vector<std::string> notes;
  std::string refusal;
};

// Takes the retries, suspension, deadline and time to live, which every kind spells alike.
void takeRunPolicy(const Json& policy, const std::string& path, Gang& gang, Remarks& remarks);

// Notes how the template of a role that is merged into the gang differs from the one that every rank will
// run.
void noteDifferences(const Json& pod, const std::string& path, const Gang& gang, Remarks& remarks);

}  // namespace trimtab::cli
