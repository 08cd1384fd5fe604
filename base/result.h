// Result<T>: a value, or an Error written for the person who has to fix it.
#pragma once

#include <string>
#include <utility>

#include <tl/expected.hpp>

namespace trimtab {

struct Error {
  std::string message;
  int httpStatus = 0;  // 0 unless a server answered
};

template <class T = void>
class [[nodiscard]] Result : public tl::expected<T, Error> {
 public:
  using tl::expected<T, Error>::expected;

  bool failedWith(int httpStatus) const { return !*this && this->error().httpStatus == httpStatus; }
};

inline tl::unexpected<Error> fail(Error error) { return tl::unexpected<Error>(std::move(error)); }
inline tl::unexpected<Error> fail(std::string message) { return fail(Error{std::move(message)}); }
inline tl::unexpected<Error> fail(const std::string& context, const Error& cause) {
  return fail(Error{context + ": " + cause.message, cause.httpStatus});
}

// Keeps only whether a call worked.
template <class T>
Result<> outcomeOf(const Result<T>& result) {
  if (!result) return fail(result.error());
  return {};
}

}  // namespace trimtab
