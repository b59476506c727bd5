#include <random>
#include <set>

#include "actors/text/grammar/schema_validator.hpp"
#include "actors/worker/grammar/mask_maker.hpp"
#include "schema/util/json_strings.hpp"
#include "tests/actors/replies/enforced.hpp"

namespace reprise::enforced {
namespace {

/// Every byte, and words of many lengths from several alphabets.
std::shared_ptr<const TokenIndex> index_of_random_words() {
  const std::vector<std::vector<std::string_view>> alphabets{
      {"a", "b", "z"},
      {"a", "Z", "7", "@", ".", "-"},
      {"x", " ", "é", "€", "\u2028", "字", "😀"},
      {"a", "b", "c", "\"", "\\", "n", "\n", ",", "}", "<"}};
  std::mt19937 random(1);
  std::set<std::string> words;
  while (words.size() < 1500) {
    const auto& alphabet = alphabets[random() % alphabets.size()];
    std::string word;
    for (size_t length = 2 + random() % (random() % 4 == 0 ? 30 : 4); length > 0; --length)
      word += alphabet[random() % alphabet.size()];
    words.insert(word);
  }
  std::string added;
  for (Token id = toy::vocabulary_size; const std::string& word : words) {
    added += fmt::format(R"(, {{"id": {}, "content": {}, "special": false, "normalized": false}})", id++,
                         json_string(word));
  }
  std::string json = toy::tokenizer_json();
  json.insert(json.find("}],") + 1, added);
  const auto tokenizer = std::make_shared<const Tokenizer>(Tokenizer::from_json(json));
  return std::make_shared<const TokenIndex>(tokenizer, tokenizer->size());
}

TokenMask mask_by_trying_each_token(MaskMaker& masks, Automaton::State state) {
  const TokenIndex& index = *masks.tokens();
  TokenMask mask(mask_words(index.size));
  for (Token token = 0; token < index.size; ++token) {
    if (!index.tokenizer->is_control(token) && masks.next(state, token) != Automaton::dead)
      allow(mask, token);
  }
  return mask;
}

TEST(MaskMaker, RunsOfCharactersLeaveMasksExact) {
  const auto index = index_of_random_words();
  for (const auto& [schema, text] : std::initializer_list<std::pair<std::string, std::string_view>>{
           {R"({"maxLength": 27})", R"("twenty-seven characters: é.")"},
           {R"({"pattern": "^[a-z]{2,5}$"})", R"("abcde")"},
           {R"({"pattern": "^[a-z][a-zA-Z0-9]*$"})", R"("aB7")"},
           {R"({"pattern": "^[a-z0-9.-]+@[a-z]+\\.[a-z]{2,30}$"})", R"("a.7@bz.abz")"},
           {R"({"pattern": "ab.z"})", R"("xab7z!")"},
           {R"({"pattern": "^\\S+ [^@]?$"})", R"("ab x")"},
           {R"({"properties": {"ab": {}, "abz": {}}, "additionalProperties": true})", R"({"abc": 1})"}}) {
    MaskMaker masks(answering(schema).job().grammar, index);
    Automaton::State state = masks.automaton().start();
    size_t runs = 0;
    for (const char byte : text) {
      EXPECT_EQ(masks.mask(state), mask_by_trying_each_token(masks, state)) << schema << " before " << byte;
      runs += find_run(masks.automaton(), state).has_value();
      state = masks.automaton().next(state, static_cast<uint8_t>(byte));
    }
    EXPECT_EQ(masks.automaton().distance(state), 0) << schema;
    EXPECT_GT(runs, 0) << schema;
  }
}

/// A whole text of random bytes, which heads for the end once it is `length` long.
std::string random_text(Automaton& automaton, std::mt19937& random, size_t length) {
  std::string text;
  for (Automaton::State state = automaton.start(); automaton.distance(state) > 0;) {
    std::string allowed;
    for (int byte = 0; byte <= UINT8_MAX; ++byte) {
      const Automaton::State next = automaton.next(state, static_cast<uint8_t>(byte));
      if (next != Automaton::dead &&
          (text.size() < length || automaton.distance(next) < automaton.distance(state)))
        allowed += static_cast<char>(byte);
    }
    text += allowed.at(random() % allowed.size());
    state = automaton.next(state, static_cast<uint8_t>(text.back()));
  }
  return text;
}

TEST(MaskMaker, TheValidatorPassesWhatExactMasksAllow) {
  std::vector<std::string> schemas{
      R"({"type": "integer", "exclusiveMinimum": -7, "maximum": 9007199254740993})",
      R"({"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.3})",
      R"({"type": "number", "minimum": 0.1, "maximum": 0.3})",
      R"({"type": "string", "minLength": 2, "maxLength": 5})",
      R"({"type": "string", "pattern": "^\\S\\s\\W\\D.[^a]$"})"};
  for (const auto* format : {"date", "time", "date-time", "duration", "uuid", "email", "hostname", "ipv4",
                             "ipv6", "uri", "uri-reference"})
    schemas.push_back(fmt::format(R"({{"type": "string", "format": "{}"}})", format));
  std::mt19937 random(1);
  for (const std::string& schema : schemas) {
    Automaton automaton(answering(schema).job().grammar);
    for (size_t draw = 0; draw < 200; ++draw) {
      // Masks do not bound the labels of an email's domain, which may have 63 bytes.
      const std::string text = random_text(automaton, random, draw % 60);
      EXPECT_EQ(grammar::find_violation(schema, text), std::nullopt) << schema << text;
    }
  }
}

TEST(Automaton, FollowsNestedUnionsThatOnlyTheirEndsTellApart) {
  const auto grammar = answering(R"({"anyOf": [{"type": "null"},
    {"prefixItems": [{"$ref": "#"}, {"const": "add"}], "items": false, "minItems": 2, "type": "array"},
    {"prefixItems": [{"$ref": "#"}, {"const": "mul"}], "items": false, "minItems": 2, "type": "array"}]})")
                           .job()
                           .grammar;
  constexpr size_t depth = 30;
  Automaton first(grammar);
  const Automaton::State opened = first.next(first.start(), std::string(depth, '[') + "null");
  EXPECT_FALSE(first.is_past_limits(opened));

  Automaton second(grammar);
  Automaton::State state = second.adopt(first, opened);
  for (size_t level = 0; level < depth; ++level) {
    EXPECT_EQ(second.distance(state), (depth - level) * std::string_view(R"(,"add"])").size());
    EXPECT_EQ(second.next(state, ']'), Automaton::dead);
    state = second.next(state, level % 3 == 0 ? R"(,"add"])" : R"(,"mul"])");
  }
  EXPECT_EQ(second.distance(state), 0);
}

TEST(CharacterRun, SaysHowManyCharactersFitAndWhetherMoreMay) {
  Automaton automaton(answering(R"({"pattern": "^[a-z]{2,5}$"})").job().grammar);
  const auto run = find_run(automaton, automaton.next(automaton.start(), "\"ab"));
  ASSERT_TRUE(run);
  EXPECT_EQ(run->allowed.groups, TextSummary("abcdefghijklmnopqrstuvwxyz").groups);
  EXPECT_EQ(run->allowed.characters, 3);
  EXPECT_TRUE(run->is_longest);
  EXPECT_FALSE(find_run(automaton, automaton.start()));
}

}  // namespace
}  // namespace reprise::enforced
