#include "base/boxed.h"

#include <string>

#include <gtest/gtest.h>

namespace trimtab {
namespace {

TEST(Boxed, CopiesAndComparesItsValue) {
  Boxed<std::string> first = std::string("one");
  Boxed<std::string> copy;
  EXPECT_NE(first, copy);
  copy = first;
  EXPECT_EQ(first, copy);
  *first = "two";
  EXPECT_EQ(*copy, "one");
  EXPECT_NE(first, copy);
  first.reset();
  copy = first;
  EXPECT_FALSE(copy);
  EXPECT_EQ(first, copy);
}

}  // namespace
}  // namespace trimtab
