#include "cli/table.h"

#include <gtest/gtest.h>

namespace trimtab::cli {
namespace {

TEST(Table, KeepsItsColumnsAfterAnIndentedOrEmptyCell) {
  EXPECT_EQ(formatTable({{"all", "1"}, {"  part", "2"}, {"", "3"}, {"x", ""}}),
            "all      1\n"
            "  part   2\n"
            "         3\n"
            "x\n");
}

}  // namespace
}  // namespace trimtab::cli
