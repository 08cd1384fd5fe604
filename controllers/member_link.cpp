#include "controllers/member_link.h"

#include <fmt/core.h>

#include "base/clock.h"

namespace trimtab::controllers {
namespace {

using core::ClusterLink;

constexpr Duration kProbeTimeout = 5s;
// One lost request is no outage.
constexpr int kFailuresForOutage = 2;
// A new leader's jobs wait no longer than this for the member's lists.
constexpr Duration kMaxListTime = 30s;

}  // namespace

MemberLink::MemberLink(Options options, Watches::Sink sink)
    : options_(std::move(options)),
      sink_(std::move(sink)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::shared_ptr<kube::Client> MemberLink::client() const {
  const std::scoped_lock lock(mutex_);
  return client_;
}

void MemberLink::report(const ClusterLink& link) {
  // The wording of a network error changes from one try to the next.
  if (std::exchange(reported_, link).reason == link.reason && link.reason == "ClusterUnreachable") return;
  sink_(link);
}

void MemberLink::run(const std::stop_token& stop) {
  do {
    const ClusterLink failure = connect(stop);
    if (stop.stop_requested() || options_.stop.stop_requested()) return;
    report(failure);
  } while (sleepFor(options_.tuning.cloudInterval, stop));
}

ClusterLink MemberLink::connect(const std::stop_token& stop) {
  const auto config = options_.loadConfig();
  if (!config)
    return {"ClusterMisconfigured",
            fmt::format("has no kubeconfig that can be used ({}); mend the key kubeconfig of its Secret",
                        config.error().message)};
  const std::stop_source session;
  const std::stop_callback endsWithLink(stop, [&] { session.request_stop(); });
  const std::stop_callback endsWithOperator(options_.stop, [&] { session.request_stop(); });
  const auto mayWrite = [leads = options_.mayWrite, ended = session.get_token()] {
    return !ended.stop_requested() && leads();
  };
  kube::Client prober(
      *config, {.timeout = kProbeTimeout, .retries = 0, .stop = session.get_token(), .mayWrite = mayWrite});
  ClusterLink link = options_.probe(prober, true);
  if (!link.usable()) return link;
  {
    const std::scoped_lock lock(mutex_);
    client_ = std::make_shared<kube::Client>(
        *config, kube::ClientOptions{.stop = session.get_token(), .mayWrite = mayWrite});
  }

  Mailbox mailbox;
  const std::shared_ptr<kube::Client> watching = client();
  const Watches watches(*watching, mailbox, options_.probe.ownNamespace, sink_, true);
  ClusterLink failure;
  std::jthread probing([&] {
    failure = awaitFailure(prober, link, session.get_token());
    session.request_stop();
  });
  const Time overdue = currentTime() + kMaxListTime;
  while (!watches.synced() && !session.stop_requested()) {
    const bool late = currentTime() >= overdue;
    if (late)
      report(
          {"ClusterUnreachable", "answers, but has not listed its objects; the operator's log says which"});
    mailbox.runPending(late ? kNever : overdue, session.get_token());
  }
  if (!session.stop_requested()) report(link);
  while (!session.stop_requested()) mailbox.runPending(kNever, session.get_token());
  probing.join();
  return failure;
}

ClusterLink MemberLink::awaitFailure(kube::Client& prober, const ClusterLink& link,
                                     const std::stop_token& stop) const {
  Time thoroughAt = currentTime() + options_.tuning.restingInterval();
  for (int failures = 0; sleepFor(options_.tuning.cloudInterval, stop);) {
    const bool thorough = currentTime() >= thoroughAt;
    ClusterLink seen = options_.probe(prober, thorough);
    if (seen.usable() && seen != link)
      return {"ClusterUnreachable", "has been replaced by another cluster, which is being listed"};
    if (seen.usable() && thorough) thoroughAt = currentTime() + options_.tuning.restingInterval();
    failures = seen.usable() ? 0 : failures + 1;
    if (failures == kFailuresForOutage) return seen;
  }
  return {};
}

}  // namespace trimtab::controllers
