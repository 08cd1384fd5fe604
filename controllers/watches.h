// Turns the API server's watches into the Reconciler's events.
#pragma once

#include <memory>

#include "base/threads.h"
#include "clients/kube/watch.h"
#include "core/reconciler/events.h"

namespace trimtab::controllers {

class Watches {
 public:
  using Sink = std::function<void(core::Event)>;

  // Objects are parsed on each watch's own thread. The `sink` runs on the thread that reads the `mailbox`.
  Watches(kube::Client& client, Mailbox& mailbox, const std::string& ownNamespace, Sink sink,
          bool isMember = false);

  // Whether every collection that decisions rest on has been listed once.
  bool synced() const;

 private:
  template <class Parser>
  std::function<bool()> watch(const std::string& path, Parser parse,
                              std::function<void(kube::Presence)> onPresence = {});

  std::function<bool()> watchDependents(const char* apiVersion, const char* plural, const char* label,
                                        bool optional = false);
  void watchOwnResources(const std::string& ownNamespace);
  void watchDependents();

  kube::Client& client_;
  Mailbox& mailbox_;
  Sink sink_;
  core::KueueDetected kueue_;
  bool budgetsUnreadable_ = false;
  std::vector<std::shared_ptr<void>> reflectors_;
  std::vector<std::function<bool()>> required_;
};

}  // namespace trimtab::controllers
