#include "base/json_sieve.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace trimtab {
namespace {

// Copying, comparing and printing a value all recurse, so its depth must fit the stack. The API server stores
// up to 10,000 levels, and a lower limit here would let one object make a whole list unreadable.
constexpr std::size_t kMaxDepth = 10'100;

// nlohmann's own filter still builds every key that it drops, which costs most of the time that filtering
// saves.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(const JsonSieve& sieve, Json& root) : sieve_(sieve), root_(root) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(value); }
  bool number_unsigned(number_unsigned_t value) override { return put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return put(value); }
  bool string(string_t& value) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool key(string_t& name) override {
    if (skipping_ == 0) key_ = name;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return open(Json::value_t::object); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool start_array(std::size_t /*size*/) override {
    const bool keyed = skipping_ == 0 && !open_.empty() && open_.back()->is_object();
    if (keyed && !sieve_.skipped.empty() && key_ == sieve_.skipped) {
      skipping_ = 1;
      return true;
    }
    const bool handedOver =
        keyed && sieve_.onItem && key_ == sieve_.listKey && open_.size() == sieve_.listDepth;
    if (!open(Json::value_t::array)) return false;
    if (handedOver) list_ = open_.back();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    error_ = error.what();
    return false;
  }
  const std::string& error() const { return error_; }

 private:
  Json& next() {
    if (open_.empty()) return root_;
    return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
  }

  template <class Value>
  bool put(const Value& value) {
    if (skipping_ == 0) next() = value;
    return true;
  }

  bool open(Json::value_t kind) {
    if (skipping_ > 0) {
      ++skipping_;
    } else if (open_.size() == kMaxDepth) {
      error_ = fmt::format("the JSON has more than {} levels", kMaxDepth);
      return false;
    } else {
      open_.push_back(&(next() = Json(kind)));
    }
    return true;
  }

  bool close() {
    if (skipping_ > 0) {
      --skipping_;
      return true;
    }
    if (open_.back() == list_) list_ = nullptr;
    open_.pop_back();
    if (list_ != nullptr && open_.back() == list_) {
      sieve_.onItem(list_->back());
      list_->clear();
    }
    return true;
  }

  const JsonSieve& sieve_;
  Json& root_;
  std::vector<Json*> open_;
  Json* list_ = nullptr;
  std::string key_;
  int skipping_ = 0;  // how deep inside a list that is left out
  std::string error_;
};

}  // namespace

Result<Json> siftJson(std::string_view text, const JsonSieve& sieve) {
  Json root;
  Builder builder(sieve, root);
  if (!Json::sax_parse(text, &builder)) return fail(builder.error());
  return root;
}

}  // namespace trimtab
