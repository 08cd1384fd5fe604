#include "controllers/log_calls.h"

#include <nlohmann/json.hpp>

#include "api/kept_logs.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

namespace trimtab::controllers {
namespace {

// A kubelet that is slower than this would hold up the other jobs' reads.
constexpr Duration kTimeout = 5s;
constexpr std::size_t kMaxErrorBytes = 200;
// A progress bar makes lines of 16 KiB. This many of them fit in the larger limit, and are enough for a
// traceback.
constexpr int kLongLines = 120;
constexpr std::size_t kMaxLongBytes = 2UL << 20U;

Result<std::string> readTail(const Clusters& clusters, const core::PodLog& log, int lines, bool timestamps,
                             std::size_t maxBytes = core::kMaxLogBytes) {
  const std::string path =
      fmt::format("{}&tailLines={}&limitBytes={}&timestamps={}",
                  kube::logPathOf(log.pod.ns, log.pod.name, log.container), lines, maxBytes, timestamps);
  const Time deadline = currentTime() + kTimeout;
  std::string text;
  const auto read = clusters.at(log.cluster).client()->readText(path, kTimeout, [&](std::string_view piece) {
    text += piece.substr(0, maxBytes - text.size());
    return text.size() < maxBytes && currentTime() < deadline;
  });
  if (!read) return fail(read.error());
  if (currentTime() >= deadline) return fail("its kubelet is too slow");
  if (core::isLogGone(text)) return fail(text);
  return text;
}

// A read that fails leaves what an earlier one kept of the same attempt.
Result<> store(kube::Client& client, const api::Meta& job, api::KeptLogs logs,
               const std::map<int, std::string>& endings) {
  const std::string name = api::keptLogsName(job, logs.attempt);
  const std::string path = kube::pathOf("v1", "configmaps", job.ns, name);
  const auto found = client.get(path);
  if (!found && !found.failedWith(404)) return fail(found.error());
  if (found) {
    auto before = api::parseKeptLogs(job, *found);
    if (!before) return fail(fmt::format("ConfigMap {} belongs to someone else", name));
    if (before->attempt == logs.attempt) logs.byRank.merge(before->byRank);
  }
  for (const auto& [rank, ending] : endings) logs.byRank[rank] = core::withEnding(logs.byRank[rank], ending);
  const Json configMap = api::toConfigMap(job, logs);
  return found ? outcomeOf(client.store(path, configMap))
               : client.add(kube::pathOf("v1", "configmaps", job.ns), configMap);
}

}  // namespace

core::LogAnswer LogCalls::operator()(const core::ReadProgress& request) const {
  const auto text = readTail(clusters, request.log, request.tail.lines, true);
  if (!text)
    return {.jobUid = request.jobUid,
            .ticket = request.ticket,
            .error = shorten(text.error().message, kMaxErrorBytes)};
  core::LogAnswer answer{request.jobUid, request.ticket, request.tail};
  answer.tail->absorb(*text, currentTime());
  return answer;
}

core::LogAnswer LogCalls::operator()(const core::KeepLogs& request) const {
  api::KeptLogs kept{request.attempt};
  std::map<int, std::string> endings;
  for (const core::PodLog& each : request.logs) {
    auto text = readTail(clusters, each, core::kMaxTailLines, false);
    if (text && text->size() >= core::kMaxLogBytes)
      text = readTail(clusters, each, kLongLines, false, kMaxLongBytes);
    if (text && !text->empty()) kept.byRank[each.rank] = core::endToKeep(*text);
    if (!text && !each.terminationMessage.empty()) endings[each.rank] = each.terminationMessage;
  }
  if (const auto stored = kept.byRank.empty() && endings.empty()
                              ? Result<>()
                              : store(client, request.job, std::move(kept), endings);
      !stored) {
    log::warning("TrainingJob {}/{}: cannot keep the log of attempt {}: {}", request.job.ns, request.job.name,
                 request.attempt, stored.error().message);
  }
  return {request.job.uid};
}

}  // namespace trimtab::controllers
