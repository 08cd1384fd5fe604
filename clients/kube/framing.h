// Cuts a watch's bytes, however they arrive, into its events.
#pragma once

#include <functional>

#include "base/json.h"

namespace trimtab::kube {

// This field is half of a typical object, and Trimtab has no use for it.
inline constexpr std::string_view kUnreadField = "managedFields";

class EventFramer {
 public:
  explicit EventFramer(std::function<bool(const Json&)> onEvent, std::size_t longest = 16UL << 20U)
      : onEvent_(std::move(onEvent)), longest_(longest) {}

  // False once `onEvent` has returned false, or the stream has proved to be no watch.
  bool feed(std::string_view piece);
  Result<> outcome() const { return problem_.empty() ? Result<>() : fail(problem_); }

 private:
  std::function<bool(const Json&)> onEvent_;
  std::size_t longest_;
  std::string pending_;
  std::string problem_;
};

}  // namespace trimtab::kube
