// Brings a watched collection to the thread that owns a Mailbox, and keeps none of it. Objects are cut
// down to a T on the watch's own thread, and only that crosses over.
#pragma once

#include "base/threads.h"
#include "clients/kube/watch.h"

namespace trimtab::kube {

template <class T>
class Reflector final : WatchSink {
 public:
  using Parser = std::function<T(const Json&)>;
  struct Listener {
    std::function<void(std::deque<T> all)> onList;  // whatever is not in it is gone
    std::function<void(T item, bool deleted)> onChange;
    std::function<void(Presence)> onPresence;  // It is called before each list, if it is set.
  };

  Reflector(Client& client, std::string path, Mailbox& mailbox, Parser parse, Listener listener,
            WatchOptions options = {})
      : mailbox_(mailbox),
        parse_(std::move(parse)),
        listener_(std::move(listener)),
        thread_([this, &client, watched = std::move(path), options](const std::stop_token& stop) {
          watch(client, watched, *this, options, stop);
        }) {}

  bool synced() const { return synced_; }

 private:
  void beginList() override { listing_.clear(); }
  void listed(const Json& object) override { listing_.push_back(parse_(object)); }

  void finishList() override { deliver(std::exchange(listing_, {}), Presence::Served); }
  void notServed(Presence presence) override { deliver({}, presence); }

  void deliver(std::deque<T> listing, Presence presence) {
    mailbox_.post([this, presence, all = std::move(listing)]() mutable {
      if (listener_.onPresence) listener_.onPresence(presence);
      listener_.onList(std::move(all));
      synced_ = true;
    });
  }

  void changed(const Json& object, bool deleted) override {
    mailbox_.post(
        [this, item = parse_(object), deleted]() mutable { listener_.onChange(std::move(item), deleted); });
  }

  Mailbox& mailbox_;
  Parser parse_;
  Listener listener_;
  bool synced_ = false;
  std::deque<T> listing_;  // the watch thread's own
  std::jthread thread_;
};

}  // namespace trimtab::kube
