// An immutable string that takes only a pointer's room, because equal ones share one copy. The method is
// string interning. It is for the fields that the operator holds for every job or pod, and that are mostly
// empty or the same. Making one from other text takes a lock, while copying and comparing are cheap.
#pragma once

#include <atomic>
#include <compare>
#include <concepts>
#include <string>
#include <utility>

namespace trimtab {

class SharedText;

template <class T>
concept OtherText = !std::same_as<T, SharedText> && std::convertible_to<const T&, std::string_view>;

class SharedText {
 public:
  SharedText() = default;
  explicit SharedText(std::string_view text);
  // It converts as std::string does, so that it can stand in for one.
  SharedText(const std::string& text) : SharedText(std::string_view(text)) {}
  SharedText(const char* text) : SharedText(std::string_view(text)) {}
  operator const std::string&() const { return str(); }
  operator std::string_view() const { return str(); }

  SharedText(const SharedText& other) noexcept : entry_(other.entry_) {
    if (entry_ != nullptr) entry_->uses.fetch_add(1, std::memory_order_relaxed);
  }
  SharedText(SharedText&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  SharedText& operator=(SharedText other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~SharedText() {
    if (entry_ != nullptr) release(entry_);
  }

  const std::string& str() const { return entry_ != nullptr ? entry_->text : kEmpty; }
  bool empty() const { return entry_ == nullptr; }
  std::size_t size() const { return str().size(); }

  friend bool operator==(const SharedText& left, const SharedText& right) {
    return left.entry_ == right.entry_;
  }
  friend bool operator==(const SharedText& left, const OtherText auto& right) {
    return std::string_view(left) == std::string_view(right);
  }
  friend std::strong_ordering operator<=>(const SharedText& left, const SharedText& right) {
    return left == right ? std::strong_ordering::equal : left.str() <=> right.str();
  }
  friend std::strong_ordering operator<=>(const SharedText& left, const OtherText auto& right) {
    return std::string_view(left) <=> std::string_view(right);
  }
  friend std::string operator+(const SharedText& left, const OtherText auto& right) {
    return std::string(left.str()).append(right);
  }
  friend std::string operator+(const OtherText auto& left, const SharedText& right) {
    return std::string(left).append(right.str());
  }

 private:
  struct Entry {
    std::string text;
    std::atomic<int> uses;
  };
  struct Table;

  static Table& table();
  static void release(Entry* entry) noexcept;

  static inline const std::string kEmpty;
  Entry* entry_ = nullptr;
};

}  // namespace trimtab

// The algorithms of std::ranges compare two types only if they have a common one.
template <template <class> class First, template <class> class Second>
struct std::basic_common_reference<trimtab::SharedText, std::string, First, Second> {
  using type = std::string_view;
};
template <template <class> class First, template <class> class Second>
struct std::basic_common_reference<std::string, trimtab::SharedText, First, Second> {
  using type = std::string_view;
};
