#include "clients/kube/framing.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/json_sieve.h"

namespace trimtab::kube {

bool EventFramer::feed(std::string_view piece) {
  while (!piece.empty()) {
    const auto end = piece.find('\n');
    pending_ += piece.substr(0, end);
    if (pending_.size() > longest_) problem_ = "a watch event is larger than any object can be";
    if (!problem_.empty() || end == std::string_view::npos) break;
    piece.remove_prefix(end + 1);
    const auto event = siftJson(std::exchange(pending_, {}), {kUnreadField});
    if (!event) problem_ = "a watch event is not JSON: " + event.error().message;
    if (!event || !onEvent_(*event)) return false;
  }
  return problem_.empty();
}

}  // namespace trimtab::kube
