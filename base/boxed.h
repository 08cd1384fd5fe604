// An optional value that is kept on the heap, so that it takes only a pointer's room while it is absent. It
// is for the large, seldom-set parts of what the operator holds for every job. It reads and copies as
// std::optional does, except that one which has been moved from is empty.
#pragma once

#include <memory>
#include <optional>

namespace trimtab {

template <class T>
class Boxed {
 public:
  Boxed() = default;
  // NOLINTBEGIN(google-explicit-constructor): it stands in for std::optional, which converts in these ways.
  Boxed(std::nullopt_t /*none*/) {}
  Boxed(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Boxed(std::optional<T> value) : value_(value ? std::make_unique<T>(std::move(*value)) : nullptr) {}
  // NOLINTEND(google-explicit-constructor)
  Boxed(const Boxed& other) : value_(other ? std::make_unique<T>(*other) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  ~Boxed() = default;

  Boxed& operator=(const Boxed& other) {
    if (this != &other) *this = Boxed(other);
    return *this;
  }
  Boxed& operator=(Boxed&&) noexcept = default;

  // NOLINTNEXTLINE(readability-identifier-naming): it is spelt as std::optional's is.
  bool has_value() const { return value_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

  T& emplace() { return *(value_ = std::make_unique<T>()); }
  void reset() { value_.reset(); }

  bool operator==(const Boxed& other) const {
    return has_value() == other.has_value() && (!value_ || *value_ == *other);
  }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace trimtab
