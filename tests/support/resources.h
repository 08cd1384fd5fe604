// Jobs and pools from a line of YAML, through the same reader that users' files go through.
#pragma once

#include <deque>

#include "api/manifests.h"
#include "core/planner/ranking.h"

namespace trimtab::test {

Json yaml(const std::string& text);

// `spec` is the inside of a flow mapping. A template is added unless it has one.
std::string jobManifest(const std::string& spec);
std::string poolManifest(const std::string& name, const std::string& spec);
api::TrainingJob job(const std::string& spec);
api::AcceleratorPool pool(const std::string& name, const std::string& spec);

// Pools that are empty and in stock, from {name, spec} pairs.
class Market {
 public:
  Market(std::initializer_list<std::pair<const char*, const char*>> pools);
  planner::Ranking rank(const api::TrainingJob& trainingJob) const;

  std::map<std::string, api::PoolHistory> histories;  // The key is a pool's name.

 private:
  std::deque<planner::Pool> pools_;
};

// Throws if the ranking does not list it.
const planner::Candidate& candidate(const planner::Ranking& ranking, const std::string& pool, int chips);

// The error's message, or "no error".
template <class T>
std::string errorOf(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

}  // namespace trimtab::test
