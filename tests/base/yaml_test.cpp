#include "base/yaml.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab {
namespace {

using test::errorOf;
using test::yaml;
using testing::HasSubstr;
using testing::StartsWith;

std::string repeated(const std::string& piece, int times) {
  std::string text;
  while (times-- > 0) text += piece;
  return text;
}

TEST(Yaml, TypesOnlyUnquotedScalars) {
  EXPECT_EQ(dumpJson(yaml("[8, '8', 8e9, 1_000, 2.5, yes, 'yes', 4x4, 10m, ~, .inf]")),
            R"([8,"8",8000000000,1000,2.5,true,"yes","4x4","10m",null,".inf"])");
}

// Each expected value is what `kubectl label --local -o json` printed.
TEST(Yaml, MeansWhatItDoesToKubectl) {
  const std::map<std::string, std::string> meanings{
      {"[0644, 0o17, 0X1f, 0b11, -0x10, +010, 089, 0, 0x, +-1, 9007199254740993]",
       R"([420,15,31,3,-16,8,89,0,"0x","+-1",9007199254740993])"},
      {"[!!int '3', !!str 3, !!bool 'yes', !!null '', !!binary aGk=]", R"([3,"3",true,null,"hi"])"},
      {"{on: 1, 010: 2, 'yes': 3}", R"({"8":2,"true":1,"yes":3})"},
      {"[y, Y, n, N, 'y', yn]", R"([true,true,false,false,"y","yn"])"},
      {"{<<: {a: 1, b: 1}, a: 2}", R"({"a":2,"b":1})"},
      {"{a: 1, <<: {a: 2}, <<: [{b: 3}, {b: 4}]}", R"({"a":2,"b":3})"},
      {"'<<': {a: 1}", R"({"<<":{"a":1}})"},
      {R"(["\_\N", "à…"])", R"(["\u00a0\u0085","à…"])"},
      {"a: |\n  last", R"({"a":"last\n"})"},
      {"a: 1\rb: 2\n", R"({"a":1,"b":2})"},
      {R"({"a": "\ud83d\ude00 \\ud83d \ud7ff"})", R"({"a":"😀 \\ud83d \ud7ff"})"},
      {std::string("\xFF\xFE"
                   "a\0:\0 \0"
                   "1\0",
                   10),
       R"({"a":1})"}};
  for (const auto& [text, json] : meanings)
    EXPECT_EQ(dumpJson(yaml(text)), dumpJson(Json::parse(json))) << text;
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

TEST(Yaml, NamesTheLineOfACommaOutsideAnyDocument) {
  EXPECT_EQ(errorOf(parseYaml(",")), "line 1: column 1 is outside any document; look for a stray comma");
  EXPECT_THAT(errorOf(parseYaml("{\n  \"kind\": \"TrainingJob\"\n},\n")), StartsWith("line 3: column 2 "));
  EXPECT_THAT(errorOf(parseYaml("[1], [2]")), StartsWith("line 1: column 4 "));
  EXPECT_THAT(errorOf(parseYaml("a: 1\n---\n,")), StartsWith("line 3: column 1 "));
  EXPECT_EQ(parseYaml("{\"a\": 1}\n{\"a\": 2}\n").value().size(), 2);
}

TEST(Yaml, RefusesAKeyThatIsNotText) {
  for (const char* text : {"a: 1\nb: {{ .Values.b }}", "a: 1\nb: {c: 1,, d: 2}", "a: 1\n[b]: 2"})
    EXPECT_THAT(errorOf(parseYaml(text)), StartsWith("line 2: a key must be text")) << text;
}

TEST(Yaml, NamesTheLineOfOtherStrayTokens) {
  for (const char* text : {"{\"a\": 1}\n}", "{\"a\": 1}\n]", "{\"a\":\n1} x", "a: 1\nb: [1,, 2]",
                           "\xEF\xBB\xBF[\n,]", "a: \"unclosed\n"})
    EXPECT_THAT(errorOf(parseYaml(text)), StartsWith("line 2: ")) << text;
  EXPECT_THAT(errorOf(parseYaml(std::string("a: 1\nb: \0", 9))), StartsWith("line 2: a NUL"));
}

TEST(Yaml, WritesALongKeySoThatItReadsBack) {
  const std::string key(2000, 'k');
  const Json value = {{"a", Json::array({{{key, {1, 2}}, {key + "2", {{key, "v"}}}}})}};
  EXPECT_EQ(yaml(dumpYaml(value)), value);
}

TEST(Yaml, RefusesDeepNesting) {
  EXPECT_TRUE(parseYaml(repeated("[", 100) + repeated("]", 100)));
  for (const char* level : {"[", "{a: ", "- "})
    EXPECT_THAT(errorOf(parseYaml(repeated(level, 5000))), StartsWith("line 1: more than 100 levels"))
        << level;
}

TEST(Yaml, RefusesAliasesAndTagsThatMultiplyTheFile) {
  std::string doubling = "- &a0 {k: 1}\n";
  for (int level = 0; level < 40; ++level)
    doubling += fmt::format("- &a{0} {{<<: [*a{1}, *a{1}]}}\n", level + 1, level);
  EXPECT_THAT(errorOf(parseYaml(doubling)), HasSubstr("200000 values"));

  const std::string large(50'000, 'x');
  for (const std::string& text : {"- &a " + large + "\n" + repeated("- *a\n", 1000),
                                  "- &a " + large + "\n" + repeated("- {*a : 1}\n", 1000),
                                  "%TAG ! " + large + "\n---\n" + repeated("- !a b\n", 1000)})
    EXPECT_THAT(errorOf(parseYaml(text)), HasSubstr("32 MiB of text")) << text.substr(text.size() - 12);
}

TEST(Yaml, RefusesAFileWhoseTokensWouldFillMemory) {
  EXPECT_EQ(errorOf(parseYaml("\n" + std::string(1'000'000, '['))),
            "line 2: more than 400000 commas and opening brackets");
  EXPECT_THAT(errorOf(parseYaml(std::string(5'000'000, ' '))), HasSubstr("limit of 4 MiB"));
}

}  // namespace
}  // namespace trimtab
