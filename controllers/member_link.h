// Keeps the operator connected to one member cluster, on threads of its own, so that no other cluster waits
// for it.
//
// It says that the link is usable only once every watch has a fresh list. When the member stops answering it
// says so, cancels every call, and starts again from the kubeconfig, which may have been renewed.
#pragma once

#include "controllers/member_probe.h"
#include "controllers/watches.h"
#include "core/state/tuning.h"

namespace trimtab::controllers {

class MemberLink {
 public:
  struct Options {
    MemberProbe probe;
    std::function<Result<kube::Config>()> loadConfig;
    std::function<bool()> mayWrite;
    core::Tuning tuning;
    std::stop_token stop;  // It cancels every call.
  };

  // The `sink` gets the member's events, in order, on the link's own thread.
  MemberLink(Options options, Watches::Sink sink);

  std::shared_ptr<kube::Client> client() const;

 private:
  void run(const std::stop_token& stop);
  // Returns why the connection ended.
  core::ClusterLink connect(const std::stop_token& stop);
  core::ClusterLink awaitFailure(kube::Client& prober, const core::ClusterLink& link,
                                 const std::stop_token& stop) const;
  void report(const core::ClusterLink& link);

  Options options_;
  Watches::Sink sink_;
  core::ClusterLink reported_ = core::ClusterLink::connecting();
  mutable std::mutex mutex_;
  std::shared_ptr<kube::Client> client_ = std::make_shared<kube::Client>(kube::Config{});
  std::jthread thread_;  // It is last so that it stops first.
};

}  // namespace trimtab::controllers
