#include "base/yaml.h"

#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab {
namespace {

using test::errorOf;
using test::yaml;
using testing::HasSubstr;

TEST(Yaml, TypesOnlyUnquotedScalars) {
  EXPECT_EQ(dumpJson(yaml("[8, '8', 8e9, 1_000, 2.5, yes, 'yes', 4x4, 10m, ~, .inf]")),
            R"([8,"8",8000000000,1000,2.5,true,"yes","4x4","10m",null,".inf"])");
}

TEST(Yaml, MergesAnchorsUnderTheMappingsOwnKeys) {
  EXPECT_EQ(yaml("{a: &base {x: 1, z: 2}, b: {z: 3, <<: *base}}")["b"], yaml("{x: 1, z: 3}"));
}

TEST(Yaml, ReadsWindowsFilesAndSkipsEmptyDocuments) {
  const auto documents =
      parseYaml("\xEF\xBB\xBF---\r\n# nothing\r\n---\r\na: 1\r\nb:\r\n  c: two\r\n---\r\n").value();
  ASSERT_EQ(documents.size(), 1);
  EXPECT_EQ(documents[0].value, yaml("{a: 1, b: {c: two}}"));
  EXPECT_EQ(documents[0].lineOf("b.c"), 6);
  EXPECT_EQ(documents[0].lineOf("b.missing"), 5);
}

TEST(Yaml, NamesTheLineOfAMistake) {
  EXPECT_EQ(errorOf(parseYaml("a: 1\na: 2")), "line 2: \"a\" is set twice; remove one");
  EXPECT_THAT(errorOf(parseYaml("a: 1\nb: [1\n")), HasSubstr("line 3"));
}

TEST(Yaml, TakesOldLineEndingsAndPointsAtInvisibleMistakes) {
  EXPECT_EQ(yaml("# note\ra: 1\r"), yaml("a: 1"));
  EXPECT_THAT(errorOf(parseYaml("a:\n\tb: 1\n\tc: 2\n")), HasSubstr("not tabs"));
}

TEST(Yaml, RefusesAnAliasThatContainsItself) {
  EXPECT_THAT(errorOf(parseYaml("&a [*a]")), HasSubstr("aliases included"));
}

}  // namespace
}  // namespace trimtab
