#include "clients/kube/watch.h"

#include <random>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/threads.h"

namespace trimtab::kube {
namespace {

Result<> relist(Client& client, const std::string& path, WatchSink& sink, std::string& version) {
  sink.beginList();
  const auto listed = client.list(path, [&](const Json& object) { sink.listed(object); });
  if (!listed) return fail(listed.error());
  sink.finishList();
  version = *listed;
  return {};
}

Result<> follow(Client& client, std::string path, WatchSink& sink, const WatchOptions& options,
                const std::stop_token& stop, std::string& version) {
  path = withParameter(path, "watch", "true");
  path = withParameter(path, "allowWatchBookmarks", "true");
  path = withParameter(path, "timeoutSeconds",
                       std::to_string(std::chrono::ceil<std::chrono::seconds>(options.span).count()));
  path = withParameter(path, "resourceVersion", version);

  Result<> reported;
  const auto streamed = client.stream(path, options.span + options.slack, stop, [&](const Json& event) {
    const std::string type = textAt(event, {"type"});
    const Json& object = jsonAt(event, {"object"});
    if (type == "ERROR") {
      reported = fail(Error{textAt(object, {"message"}), static_cast<int>(integerAt(object, {"code"}))});
      return false;
    }
    version = textAt(object, {"metadata", "resourceVersion"});
    if (type != "BOOKMARK") sink.changed(object, type == "DELETED");
    return true;
  });
  return streamed ? reported : streamed;
}

Presence presenceAfter(const Result<>& outcome, bool everListed, int failures) {
  constexpr int kMaxFailures = 3;
  if (outcome.failedWith(404) || (!everListed && outcome.failedWith(403))) return Presence::Absent;
  // The API server answers 429 while it cannot fill its cache of a resource.
  const bool broken = outcome.failedWith(500) || outcome.failedWith(429);
  return broken && !everListed && failures >= kMaxFailures ? Presence::Failing : Presence::Served;
}

void reportNotServed(const std::string& path, WatchSink& sink, Presence presence, const Error& error) {
  if (error.httpStatus != 404) log::warning("going on without {}: {}", path, error.message);
  sink.notServed(presence);
}

}  // namespace

void watch(Client& client, const std::string& path, WatchSink& sink, const WatchOptions& options,
           const std::stop_token& stop) {
  std::minstd_rand random(std::random_device{}());
  std::string version;
  int failures = 0;
  bool listed = false;
  Presence presence = Presence::Served;
  while (!stop.stop_requested()) {
    const auto began = std::chrono::steady_clock::now();
    const std::string before = version;
    const auto outcome = version.empty() ? relist(client, path, sink, version)
                                         : follow(client, path, sink, options, stop, version);
    if (stop.stop_requested()) return;
    const Presence was = std::exchange(
        presence, options.optional ? presenceAfter(outcome, listed, failures) : Presence::Served);
    listed = listed || outcome;
    if (presence != Presence::Served) {
      if (presence != was) reportNotServed(path, sink, presence, outcome.error());
      version.clear();
      sleepFor(options.maxBackoff, stop);
      continue;
    }
    if (!outcome) log::warning("watch of {}: {}", path, outcome.error().message);

    // A list alone is no progress, or a watch that always fails would relist without a pause.
    const bool progressed =
        !before.empty() &&
        (version != before || std::chrono::steady_clock::now() - began >= options.maxBackoff);
    // 504 is the answer to a version that the server has not reached, as after etcd is restored.
    if (outcome.failedWith(410) || outcome.failedWith(504)) version.clear();
    if (progressed) failures = 0;
    if (outcome && (progressed || before.empty())) continue;
    const double jitter = std::uniform_real_distribution(0.75, 1.25)(random);
    sleepFor(fromSeconds(jitter * inSeconds(doubling(options.firstBackoff, ++failures, options.maxBackoff))),
             stop);
  }
}

}  // namespace trimtab::kube
