#include "base/shared_text.h"

#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace trimtab {
namespace {

TEST(SharedText, KeepsOneCopyOfEqualTextsAndOrdersAsAStringDoes) {
  const SharedText first = "pool";
  const SharedText second = std::string("po") + "ol";
  EXPECT_EQ(&first.str(), &second.str());
  EXPECT_EQ(first, "pool");
  EXPECT_LT(SharedText("other"), first);
  EXPECT_EQ(SharedText(""), SharedText());
  EXPECT_EQ("a " + first + "s", "a pools");
}

TEST(SharedText, CanBeMadeAndDroppedOnSeveralThreadsAtOnce) {
  std::atomic<int> wrong = 0;
  const auto churn = [&] {
    for (int round = 0; round < 20000; ++round) {
      const std::string text = std::to_string(round % 3);
      const std::vector<SharedText> copies(2, text);
      if (copies.back().str() != text) ++wrong;
    }
  };
  {
    const std::jthread first(churn);
    const std::jthread second(churn);
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace trimtab
