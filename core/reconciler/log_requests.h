// What the Reconciler asks its driver to read of pods' logs, and what is made of the text. These functions
// may run on any thread.
#pragma once

#include <variant>

#include "api/common.h"
#include "core/progress/step_tracker.h"

namespace trimtab::core {

// No read takes more of a log than this.
inline constexpr std::size_t kMaxLogBytes = 256UL << 10U;
// The kubelet counts lines back from the end, but bytes forward from there, so a reply that reaches the limit
// lacks the newest text. A runtime cuts lines at 16 KiB, so this many always fit.
inline constexpr int kMinTailLines = 15;
inline constexpr int kMaxTailLines = 500;
// This much of the end of one rank's log is kept.
inline constexpr std::size_t kMaxKeptBytes = 64UL << 10U;

struct PodLog {
  api::NamespacedName pod;
  std::string container;
  int rank = 0;
  std::string terminationMessage;  // It outlasts the log of a pod that is deleted.
  std::string cluster{api::kLocalCluster};
};

// What is known of one rank's log.
struct LogTail {
  progress::StepTracker tracker;
  progress::Reading reading;
  int lines = 100;     // The next read asks for this many.
  std::string ending;  // A hash of its last bytes, which shows whether it has grown.
  std::optional<Time> readAt;
  Time grewAt;

  // Takes in the reply to a read of `lines` lines, with timestamps.
  void absorb(std::string_view text, Time now);
};

struct ReadProgress {
  std::string jobUid;
  PodLog log;
  LogTail tail;
  int ticket = 0;  // The answer must have it.
};

// The logs are kept in the local cluster, wherever the pods are.
struct KeepLogs {
  api::Meta job;
  int attempt = 0;
  std::vector<PodLog> logs;
};

using LogRequest = std::variant<ReadProgress, KeepLogs>;

inline const std::string& clusterOf(const LogRequest& request) {
  const auto* keep = std::get_if<KeepLogs>(&request);
  return (keep != nullptr ? keep->logs.front() : std::get<ReadProgress>(request).log).cluster;
}

struct LogAnswer {
  std::string jobUid;
  int ticket = 0;  // It is 0 for KeepLogs.
  std::optional<LogTail> tail;
  std::string error;
};

// Whether the text is the kubelet's apology for a container that it has removed, which comes as a success.
bool isLogGone(std::string_view text);

// Returns the end of the text as a terminal would show it, so that a progress bar leaves room for the rest.
std::string endToKeep(std::string_view text);

// Adds a pod's termination message to what was kept of its log before it ended.
std::string withEnding(const std::string& kept, const std::string& terminationMessage);

}  // namespace trimtab::core
