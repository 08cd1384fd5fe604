#include "base/process.h"

#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab {
namespace {

using test::errorOf;

TEST(Process, GetsItsArgumentsAndVariablesAsText) {
  const Command command{{"sh", "-c", R"(printf '%s|%s' "$0" "$WORD")", "$(exit); `x`"}, {{"WORD", "a b"}}};
  EXPECT_EQ(runProcess(command, 30s), "$(exit); `x`|a b");
}

TEST(Process, ReportsWhyItFailed) {
  EXPECT_EQ(errorOf(runProcess({{"sh", "-c", "echo broken >&2; exit 3"}}, 30s)), "sh exited with 3: broken");
  EXPECT_THAT(errorOf(runProcess({{"no-such-program"}}, 30s)),
              testing::StartsWith("cannot run no-such-program"));
  EXPECT_EQ(errorOf(runProcess({{"sleep", "infinity"}}, 100ms)), "sleep did not finish within 100ms");
}

}  // namespace
}  // namespace trimtab
