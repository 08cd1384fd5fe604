// Prints each byte of a container's log once, however often the connection to its kubelet has to be reopened.
#pragma once

#include <string>
#include <string_view>

namespace trimtab::cli {

class LogCursor {
 public:
  // Must come before each request. Returns its sinceTime, or an empty string for the first.
  std::string reopen();
  // Takes a piece of a reply that has timestamps, and returns what is new in it, without them.
  std::string take(std::string_view piece);
  bool sawAnything() const { return !stamp_.empty(); }

 private:
  void beginLine(const std::string& stamp);

  std::string stamp_;        // The latest line's timestamp.
  std::size_t printed_ = 0;  // This many bytes have been returned of the lines with that timestamp.
  std::size_t toSkip_ = 0;
  bool catchingUp_ = false;
  std::string header_;
  bool inLine_ = false;
  bool skipsLine_ = false;
};

// Returns what is new in `after`, where both are ends of one log. A last line that is not complete is left
// out.
std::string linesSince(std::string_view before, std::string_view after);

}  // namespace trimtab::cli
