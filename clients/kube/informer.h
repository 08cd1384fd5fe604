// A watched collection, kept by the thread that owns a Mailbox.
#pragma once

#include "clients/kube/reflector.h"

namespace trimtab::kube {

template <class T>
class Informer {
 public:
  using Items = std::map<std::string, std::shared_ptr<const T>>;  // by UID
  using Parser = std::function<T(const Json&)>;
  // `before` is null for a new object, and `after` for a deleted one.
  using Listener =
      std::function<void(const std::shared_ptr<const T>& before, const std::shared_ptr<const T>& after)>;

  Informer(Client& client, std::string path, Mailbox& mailbox, Parser parse, Listener listener = {},
           WatchOptions options = {})
      : listener_(std::move(listener)),
        reflector_(
            client, std::move(path), mailbox,
            [cutDown = std::move(parse)](const Json& object) {
              return Item(textAt(object, {"metadata", "uid"}), std::make_shared<const T>(cutDown(object)));
            },
            {[this](const std::deque<Item>& all) { replaceAll({all.begin(), all.end()}); },
             [this](const Item& item, bool deleted) { store(item.first, deleted ? nullptr : item.second); }},
            options) {}

  bool synced() const { return reflector_.synced(); }
  const Items& items() const { return items_; }

 private:
  using Item = std::pair<std::string, std::shared_ptr<const T>>;

  void replaceAll(const Items& fresh) {
    for (const auto& [uid, item] : Items(items_)) {
      if (!fresh.contains(uid)) store(uid, nullptr);
    }
    for (const auto& [uid, item] : fresh) store(uid, item);
  }

  void store(const std::string& uid, const std::shared_ptr<const T>& item) {
    const auto before = std::exchange(items_[uid], item);
    if (!item) items_.erase(uid);
    if (listener_ && (before || item)) listener_(before, item);
  }

  Listener listener_;
  Items items_;
  Reflector<Item> reflector_;
};

}  // namespace trimtab::kube
