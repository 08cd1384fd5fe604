#include "base/json_sieve.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace trimtab {
namespace {

TEST(JsonSieve, WithNothingToSiftGivesWhatTheLibraryDoes) {
  for (const char* text :
       {R"({"a":[1,-2,3.5,null,true,"\u00e9",[],{}],"":{"":[[{"b":1}]]}})", "[[1],2]", "7"})
    EXPECT_EQ(siftJson(text, {}).value(), Json::parse(text)) << text;
  for (const char* text : {"", R"({"a":)", "{} x"}) EXPECT_FALSE(siftJson(text, {})) << text;
}

TEST(JsonSieve, LeavesOutListsUnderOneKeyButNotALabelOfThatName) {
  EXPECT_EQ(siftJson(R"({"m":{"big":[{"x":[1]},[2]],"after":1,"labels":{"big":"yes"}}})", {"big"}).value(),
            Json::parse(R"({"m":{"after":1,"labels":{"big":"yes"}}})"));
}

TEST(JsonSieve, HandsOverTheItemsOfOneListAlone) {
  std::vector<Json> items;
  const auto rest =
      siftJson(R"({"items":[{"items":[{"k":1}],"big":[1]},{"n":2}],"more":{"items":[{}]},"v":[{}]})",
               {"big", [&](const Json& item) { items.push_back(item); }, "items"});
  EXPECT_EQ(Json(items), Json::parse(R"([{"items":[{"k":1}]},{"n":2}])"));
  EXPECT_EQ(rest.value(), Json::parse(R"({"items":[],"more":{"items":[{}]},"v":[{}]})"));
}

TEST(JsonSieve, ReadsAsDeepAsTheApiServerStoresButNotDeepEnoughToOverflowTheStack) {
  const auto nested = [](std::size_t depth) {
    return R"({"items":[)" + std::string(depth, '[') + std::string(depth, ']') + "]}";
  };
  EXPECT_TRUE(parseJson(nested(10'000)));
  EXPECT_EQ(parseJson(nested(1'000'000)).error().message, "the JSON has more than 10100 levels");
  EXPECT_FALSE(siftJson(nested(1'000'000), {"big"}));
  EXPECT_EQ(siftJson(nested(20'000), {"items"}).value(), Json::object());
}

}  // namespace
}  // namespace trimtab
