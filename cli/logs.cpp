#include "cli/logs.h"

#include <iostream>
#include <ranges>

#include <fmt/core.h>

#include "api/kept_logs.h"
#include "api/names.h"
#include "base/text.h"
#include "base/threads.h"
#include "cli/log_cursor.h"
#include "cli/terminal.h"
#include "core/reconciler/objects.h"

namespace trimtab::cli {
namespace {

constexpr Duration kPollInterval = 1s;
// A connection that is silent for this long is reopened, in case its node has died.
constexpr Duration kSilence = 30s;

class LogPrinter {
 public:
  LogPrinter(Session& session, api::TrainingJob job, const LogsOptions& options)
      : session_(session), job_(std::move(job)), options_(options), rank_(options.rank.value_or(0)) {}

  Result<> run() {
    if (options_.attempt) return printOne(*options_.attempt);
    return options_.follow ? followAll() : printLatest();
  }

 private:
  const api::Attempt* find(int number) const {
    const auto found = std::ranges::find(job_.status.attempts, number, &api::Attempt::number);
    return found == job_.status.attempts.end() ? nullptr : &*found;
  }

  Result<> pause() {
    sleepFor(kPollInterval, {});
    const auto object =
        session_.client().get(kube::pathOf(api::kApiVersion, "trainingjobs", job_.meta.ns, job_.meta.name));
    if (object.failedWith(404) || (object && textAt(*object, {"metadata", "uid"}) != job_.meta.uid))
      return fail(job_.meta.name + " was deleted");
    if (!object) return fail(object.error());
    job_ = api::parseTrainingJob(*object);
    return {};
  }

  Result<std::optional<core::PodView>> podOf(int attempt) {
    std::optional<core::PodView> found;
    const auto listed = session_.client().list(
        kube::withParameter(
            kube::pathOf("v1", "pods", job_.meta.ns), "labelSelector",
            fmt::format("{}={},{}={}", api::kJobUidLabel, job_.meta.uid, api::kAttemptLabel, attempt)),
        [&](const Json& object) {
          core::PodView view = core::parsePod(object).view;
          if (view.rank == rank_ && (view.started || view.exitCode)) found = std::move(view);
        });
    if (!listed) return fail(listed.error());
    return found;
  }

  Result<> stream(const core::PodView& pod, LogCursor& cursor) {
    std::string path = kube::logPathOf(job_.meta.ns, pod.name, pod.container) + "&timestamps=true";
    if (const std::string since = cursor.reopen(); !since.empty())
      path = kube::withParameter(path, "sinceTime", since);
    return session_.client().readText(
        options_.follow ? path + "&follow=true" : path, kSilence, [&](std::string_view piece) {
          return static_cast<bool>(std::cout << cursor.take(piece) << std::flush);
        });
  }

  // Returns whether the pod's kubelet had any of the log.
  Result<bool> printLive(int number) {
    for (LogCursor cursor;;) {
      const api::Attempt* attempt = find(number);
      const bool last = !options_.follow || attempt == nullptr || attempt->endTime;
      const auto pod = podOf(number);
      if (!pod) return fail(pod.error());
      const auto read = *pod ? stream(**pod, cursor) : Result<>();
      if (read.failedWith(403) || (!read && !options_.follow && cursor.sawAnything()))
        return fail(read.error());
      if (!std::cout) return fail("cannot write to standard output");
      kubeletError_ = read ? "" : read.error().message;
      if (last) return cursor.sawAnything();
      if (const auto paused = pause(); !paused) return fail(paused.error());
    }
  }

  // Returns an empty string if nothing was kept.
  Result<std::string> keptLog(int number) {
    const auto object = session_.client().get(
        kube::pathOf("v1", "configmaps", job_.meta.ns, api::keptLogsName(job_.meta, number)));
    if (!object && !object.failedWith(404)) return fail(object.error());
    auto kept = object ? api::parseKeptLogs(job_.meta, *object) : std::nullopt;
    return kept && kept->attempt == number ? kept->byRank[rank_] : "";
  }

  // The operator copies the end of a member's log into the local cluster, so this needs no way into the
  // member.
  Result<bool> printRelayed(int number) {
    // The last copy is made just after the attempt has ended.
    constexpr int kPollsAfterEnd = 3;
    const std::string cluster = find(number)->placement.cluster;
    std::string shown;
    bool wasBlocked = false;
    for (int polls = 0; polls < kPollsAfterEnd;
         polls += find(number) == nullptr || find(number)->endTime ? 1 : 0) {
      const auto text = keptLog(number);
      if (!text) return fail(text.error());
      if (shown.empty() && !text->empty())
        say(fmt::format("attempt {} is in cluster {}, so this is the operator's latest copy of its log's end",
                        number, cluster));
      std::cout << (options_.follow ? linesSince(shown, *text) : *text) << std::flush;
      if (!std::cout) return fail("cannot write to standard output");
      if (!text->empty()) shown = *text;
      const bool blocked = api::conditionHolds(job_.status.conditions, api::condition::kBlocked);
      if (!std::exchange(wasBlocked, blocked) && blocked)
        say("the copy may be behind, because the job is Blocked; trimtab explain says why");
      if (!options_.follow) break;
      if (const auto paused = pause(); !paused) return fail(paused.error());
    }
    return !shown.empty();
  }

  Result<bool> printKept(int number) {
    const auto kept = keptLog(number);
    if (!kept) return fail(kept.error());
    const api::Attempt* attempt = find(number);
    if (!kept->empty()) {
      say(fmt::format("the pod's log is gone, so this is the end that was kept of attempt {}, rank {}",
                      number, rank_));
      std::cout << *kept << std::flush;
    } else if (attempt != nullptr && attempt->failure && attempt->failure->rank == rank_ &&
               !attempt->failure->terminationMessage.empty()) {
      say(fmt::format(
          "the pod's log is gone, and only its termination message is left of attempt {}, rank {}", number,
          rank_));
      std::cout << attempt->failure->terminationMessage << '\n';
    } else {
      return false;
    }
    return true;
  }

  Result<bool> print(int number) {
    const bool inMember = find(number) != nullptr && find(number)->placement.inMember();
    auto printed = inMember ? printRelayed(number) : printLive(number);
    if (printed && !*printed) printed = printKept(number);
    const api::Attempt* attempt = find(number);
    if (printed && *printed && attempt != nullptr && attempt->failure && attempt->failure->rank != rank_)
      say(fmt::format("rank {0} failed first; see: trimtab logs {1} -n {2} --attempt {3} --rank {0}",
                      attempt->failure->rank, job_.meta.name, job_.meta.ns, number));
    return printed;
  }

  std::string whyNoLog(int number) const {
    const api::Attempt* attempt = find(number);
    if (attempt != nullptr && rank_ >= attempt->placement.nodes)
      return fmt::format("--rank: attempt {} has {}, and the first is rank 0", number,
                         counted(attempt->placement.nodes, "pod"));
    if (attempt != nullptr && !attempt->endTime && attempt->placement.inMember() && rank_ != 0)
      return fmt::format(
          "--rank: attempt {} is in cluster {}, from which only rank 0 is copied while it runs; there, run: "
          "kubectl logs -n {} -l {}={} --prefix",
          number, attempt->placement.cluster, job_.meta.ns, api::kJobUidLabel, job_.meta.uid);
    if (attempt != nullptr && !attempt->endTime)
      return fmt::format("attempt {} has no output yet{}; add -f to wait for it", number,
                         kubeletError_.empty() ? "" : " (" + kubeletError_ + ")");
    if (attempt != nullptr && attempt->end == api::AttemptEnd::NotStarted)
      return fmt::format("attempt {} never started: {}", number, attempt->message);
    return fmt::format(
        "no output is left of attempt {}, rank {}. Of the last {} attempts, Trimtab keeps rank 0 and the "
        "rank that failed first, if their nodes still answer",
        number, rank_, api::kAttemptsWithLogs);
  }

  Result<> printOne(int number) {
    if (number >= job_.status.nextAttempt())
      return fail(fmt::format("--attempt: {} has had {}", job_.meta.name,
                              counted(job_.status.nextAttempt() - 1, "attempt")));
    const auto printed = print(number);
    if (!printed) return fail(printed.error());
    return *printed ? Result<>() : fail(whyNoLog(number));
  }

  // Between a failure and the next start, it is the failure's log that is wanted.
  Result<> printLatest() {
    const auto& attempts = job_.status.attempts;
    if (attempts.empty())
      return fail(fmt::format(
          "{0} has not started yet; add -f to wait for it, or see why with: trimtab explain {0} -n {1}",
          job_.meta.name, job_.meta.ns));
    const auto ran = std::ranges::find_if(attempts.rbegin(), attempts.rend(), [](const api::Attempt& each) {
      return each.runningTime || each.failure || each.end == api::AttemptEnd::Finished;
    });
    if (ran != attempts.rbegin() && ran != attempts.rend())
      say(fmt::format("attempt {} has not started, so this is attempt {}", attempts.back().number,
                      ran->number));
    return printOne(ran == attempts.rend() ? attempts.back().number : ran->number);
  }

  Result<> followAll() {
    for (int number = std::max(1, job_.status.nextAttempt() - 1);; ++number) {
      while (number >= job_.status.nextAttempt()) {
        if (job_.isOver()) return {};
        if (auto paused = pause(); !paused) return paused;
      }
      if (const api::Attempt* attempt = find(number))
        say(fmt::format("attempt {} on {}", number, describe(attempt->placement)));
      if (const auto printed = print(number); !printed) return fail(printed.error());
      if (const api::Attempt* attempt = find(number); attempt != nullptr && attempt->end)
        say(fmt::format("attempt {} ended as {}: {}", number, api::nameOf(*attempt->end), attempt->message));
    }
  }

  Session& session_;
  api::TrainingJob job_;
  LogsOptions options_;
  int rank_;
  std::string kubeletError_;
};

}  // namespace

Result<> printLogs(Session& session, const std::string& name, const LogsOptions& options) {
  const auto object = session.job(name);
  if (!object) return fail(object.error());
  return LogPrinter(session, api::parseTrainingJob(*object), options).run();
}

}  // namespace trimtab::cli
