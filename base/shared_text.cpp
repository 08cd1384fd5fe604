#include "base/shared_text.h"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace trimtab {

struct SharedText::Table {
  std::mutex mutex;
  std::unordered_map<std::string_view, std::unique_ptr<Entry>>
      entries;  // Each key refers to its entry's text.
};

// It is never destroyed, because other static objects and detached threads may still hold texts at exit.
SharedText::Table& SharedText::table() {
  static auto* const kTable = new Table;
  return *kTable;
}

SharedText::SharedText(std::string_view text) {
  if (text.empty()) return;
  Table& all = table();
  const std::scoped_lock lock(all.mutex);
  auto known = all.entries.find(text);
  if (known == all.entries.end()) {
    auto entry = std::make_unique<Entry>(std::string(text), 0);
    const std::string_view key = entry->text;
    known = all.entries.emplace(key, std::move(entry)).first;
  }
  entry_ = known->second.get();
  ++entry_->uses;
}

// The last use ends only under the lock, so that the table never hands out an entry that is about to be
// freed.
void SharedText::release(Entry* entry) noexcept {
  for (int uses = entry->uses.load(); uses > 1;) {
    if (entry->uses.compare_exchange_weak(uses, uses - 1)) return;
  }
  Table& all = table();
  const std::scoped_lock lock(all.mutex);
  if (--entry->uses == 0) all.entries.erase(all.entries.find(entry->text));
}

}  // namespace trimtab
