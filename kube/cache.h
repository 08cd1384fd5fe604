// A watched collection, kept by the thread that owns a Mailbox. Objects are cut down to a T on the
// watch's own thread, and only that crosses over.
#pragma once

#include "base/threads.h"
#include "kube/watch.h"

namespace trimtab::kube {

template <class T>
class Cache final : WatchSink {
 public:
  using Items = std::map<std::string, std::shared_ptr<const T>>;  // by UID
  using Parser = std::function<T(const Json&)>;
  // `before` is null for a new object, and `after` for a deleted one.
  using Listener =
      std::function<void(const std::shared_ptr<const T>& before, const std::shared_ptr<const T>& after)>;

  Cache(Client& client, std::string path, Mailbox& mailbox, Parser parse, Listener listener = {},
        WatchOptions options = {})
      : mailbox_(mailbox),
        parse_(std::move(parse)),
        listener_(std::move(listener)),
        thread_([this, &client, watched = std::move(path), options](const std::stop_token& stop) {
          watch(client, watched, *this, options, stop);
        }) {}

  bool synced() const { return synced_; }
  const Items& items() const { return items_; }

 private:
  static std::string uidOf(const Json& object) { return textAt(object, {"metadata", "uid"}); }

  void beginList() override { listing_.clear(); }
  void listed(const Json& object) override {
    listing_[uidOf(object)] = std::make_shared<const T>(parse_(object));
  }

  void finishList() override {
    mailbox_.post([this, fresh = std::exchange(listing_, {})] {
      for (const auto& [uid, item] : Items(items_)) {
        if (!fresh.contains(uid)) store(uid, nullptr);
      }
      for (const auto& [uid, item] : fresh) store(uid, item);
      synced_ = true;
    });
  }

  void changed(const Json& object, bool deleted) override {
    auto item = deleted ? nullptr : std::make_shared<const T>(parse_(object));
    mailbox_.post([this, uid = uidOf(object), item] { store(uid, item); });
  }

  void store(const std::string& uid, const std::shared_ptr<const T>& item) {
    const auto before = std::exchange(items_[uid], item);
    if (!item) items_.erase(uid);
    if (listener_ && (before || item)) listener_(before, item);
  }

  Mailbox& mailbox_;
  Parser parse_;
  Listener listener_;
  Items items_;
  bool synced_ = false;
  Items listing_;  // the watch thread's own
  std::jthread thread_;
};

}  // namespace trimtab::kube
