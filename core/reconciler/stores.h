// The latest of each watched object, by kind and key.
#pragma once

#include <map>
#include <tuple>

#include "core/reconciler/events.h"

namespace trimtab::core {

template <class... Kinds>
class Stores {
 public:
  template <class Object>
  void apply(Changed<Object> change) {
    const std::string key = change.object.key;
    auto& store = std::get<Store<Object>>(stores_);
    store.erase(key);
    if (!change.deleted) store.emplace(key, std::move(change.object));
  }

  template <class Object>
  void apply(Listed<Object> list) {
    std::get<Store<Object>>(stores_).clear();
    for (Object& object : list.objects) apply(Changed<Object>{std::move(object)});
  }

 protected:
  template <class Object>
  using Store = std::map<std::string, Object>;

  template <class Object>
  const Store<Object>& all() const {
    return std::get<Store<Object>>(stores_);
  }

  template <class Object>
  const Object* find(const std::string& key) const {
    const auto found = all<Object>().find(key);
    return found == all<Object>().end() ? nullptr : &found->second;
  }

 private:
  std::tuple<Store<Kinds>...> stores_;
};

}  // namespace trimtab::core
