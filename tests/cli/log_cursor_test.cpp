#include "cli/log_cursor.h"

#include <gtest/gtest.h>

namespace trimtab::cli {
namespace {

// The connection breaks at every possible byte, and the next reply begins again at a whole second.
TEST(LogCursor, PrintsEachByteOnceWhereverTheConnectionBreaks) {
  const std::string reply =
      "2027-01-02T03:04:05.100000000Z one\n"
      "2027-01-02T03:04:05.200000000Z two\n"
      "2027-01-02T03:04:05.200000000Z two\n"
      "2027-01-02T03:04:05.300000000Z \n"
      "2027-01-02T03:04:05.400000000Z \r 10%\r 20%";
  for (std::size_t cut = 0; cut <= reply.size(); ++cut) {
    LogCursor cursor;
    EXPECT_EQ(cursor.reopen(), "");
    std::string printed = cursor.take(reply.substr(0, cut));
    EXPECT_EQ(cursor.reopen(), cursor.sawAnything() ? "2027-01-02T03:04:05Z" : "");
    for (const char each : reply) printed += cursor.take({&each, 1});
    EXPECT_EQ(printed, "one\ntwo\ntwo\n\n\r 10%\r 20%") << cut;
  }
}

TEST(LogCursor, DoesNotTakeTheKubeletsApologyForOutput) {
  LogCursor cursor;
  EXPECT_EQ(cursor.take("unable to retrieve container logs for containerd://abc"), "");
  EXPECT_FALSE(cursor.sawAnything());
}

TEST(RelayedLog, ShowsEachWholeLineOnce) {
  EXPECT_EQ(linesSince("", "a\nb\nc"), "a\nb\n");
  EXPECT_EQ(linesSince("a\nb\nc", "a\nb\ncc\n"), "cc\n");
  EXPECT_EQ(linesSince("first\nsecond\n", "ond\nthird\n"), "third\n");
  EXPECT_EQ(linesSince("a\nb\n", "a\nb\n"), "");
  EXPECT_EQ(linesSince("a\nb\n", "y\nz\n"), "y\nz\n");
}

}  // namespace
}  // namespace trimtab::cli
