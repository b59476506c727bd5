#include <gmock/gmock.h>

#include "actors/runtime/message.hpp"
#include "actors/tenants/tenant_reloader.hpp"
#include "actors/tenants/tenant_wire.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The name of a key's tenant, or nothing.
std::string owner_of(const TenantTable& table, std::string_view key) {
  const std::string* name = table.keys.find(key);
  return name == nullptr ? "" : *name;
}

/// An in-memory file system that holds /t.toml and its key files.
class TenantFiles : public testing::Test {
 protected:
  TenantTable load() const { return TenantSpec::in_file("/t.toml").load(read); }

  TenantReloader reloader() {
    return {tenants, [](const FileReader& from) { return TenantSpec::in_file("/t.toml").load(from); }, read};
  }

  std::string owner(std::string_view key) const { return owner_of(*tenants->table(), key); }

  std::map<std::filesystem::path, std::string> files;
  FileReader read = [this](const std::filesystem::path& path) {
    if (!files.contains(path)) throw Error::invalid("cannot read " + path.string());
    return files.at(path);
  };
  std::shared_ptr<Tenants> tenants = std::make_shared<Tenants>();
};

TEST_F(TenantFiles, EverySettingReachesTheCallThroughTheWire) {
  files["/t.toml"] = R"(class_weights = { interactive = 9, batch = 2 }
    [tenants.acme]
    weight = 3
    highest_class = "agent"
    calls = 5
    tokens_per_minute = 6_000_000_000
    cache_share = 0.25)";
  const Message opened =
      Message::of<wire::Opened>([&](auto out) { wire::write(out.initTerms(), load().named("acme")); });
  Call call{.flow = {.tenant = 7, .id = 8}, .cache_scope = "another's", .class_is_inferred = true};
  wire::read(opened.as<wire::Opened>().getTerms()).apply_to(call);

  EXPECT_EQ(call.flow, (Flow{stable_hash("acme"), CallClass::agent, 8}));
  EXPECT_FALSE(call.class_is_inferred);
  EXPECT_EQ(call.flow.weights.tenant, 3);
  EXPECT_THAT(call.flow.weights.classes, testing::ElementsAre(9, 4, 2));
  EXPECT_THAT(call.quota, testing::FieldsAre(5, 6'000'000'000, 0.25F));
  EXPECT_EQ(call.cache_scope, "tenant:acme");

  call.flow.call_class = CallClass::batch;
  load().named("acme").apply_to(call);
  EXPECT_EQ(call.flow.call_class, CallClass::batch);
}

TEST_F(TenantFiles, KeysComeInlineAsDigestsAndFromFiles) {
  // The digest is of "abc", from FIPS 180.
  files["/t.toml"] = R"([tenants.a]
    keys = ["plain", "SHA256:BA7816BF8F01CFEA414140DE5DAE2223b00361a396177a9cb410ff61f20015ad"]
    [tenants.b]
    key_file = "b.keys")";
  files["/b.keys"] = "\xEF\xBB\xBF# Ada\r\n  first \r\n\r\nlast";
  const TenantTable table = load();
  EXPECT_EQ(table.keys.size(), 4U);
  for (const char* key : {"plain", "abc"}) EXPECT_EQ(owner_of(table, key), "a");
  for (const char* key : {"first", "last"}) EXPECT_EQ(owner_of(table, key), "b");
  for (const char* key :
       {"", "plai", "# Ada", "sha256:BA7816BF8F01CFEA414140DE5DAE2223b00361a396177a9cb410ff61f20015ad"})
    EXPECT_EQ(owner_of(table, key), "");
  for (int wrong_key = 0; wrong_key < 2000; ++wrong_key)
    EXPECT_EQ(owner_of(table, std::to_string(wrong_key)), "");

  files.erase("/b.keys");
  EXPECT_EQ(TenantSpec::in_file("/t.toml").load(read, TenantSpec::KeyFiles::skip).tenants.size(), 2U);
}

TEST_F(TenantFiles, AnErrorGivesItsLineAndItsFixButNoKey) {
  files = {{"/empty", "\n"}, {"/again", "other\nSECRET\n"}, {"/spaced", "SECRET # Ada"}};
  const std::string empty_digest = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
  for (const auto& [line, fix] : std::vector<std::pair<std::string, std::string>>{
           {R"(keys = ["x", "SECRET"])", R"((item 2 on line 4); "a" has it already (item 1 on line 2))"},
           {R"(key_file = "again")", "a duplicate key (/again:2)"},
           {R"(keys = [""])", "an empty key"},
           {R"(keys = [")" + empty_digest + R"("])", "an empty key"},
           {R"(keys = ["sha256:SECRET"])", "64 hexadecimal digits"},
           {R"(keys = "SECRET")", "write a list"},
           {R"(keys = ["SECRET)", "not valid TOML"},
           {R"(keys = [SECRET])", "not valid TOML"},
           {R"(key = "SECRET")", R"(did you mean "keys"?)"},
           {R"(key_file = "spaced")", "with no spaces"},
           {R"(key_file = "empty")", "which is empty"},
           {R"(key_file = "absent")", "cannot read /absent"},
           {"weight = 0", "from 1 to 1000"},
           {"calls = 0", "from 1 to"},
           {"tokens_per_minute = -1", "from 1 to"},
           {"cache_share = 50", "at most 1"},
           {"cache_share = nan", "at most 1"},
           {R"(highest_class = "agnet")", R"(did you mean "agent"?)"},
           {R"(shared_cache = "")", "cannot name a cache"},
           {R"(anonymous = "a")", "move it above"},
           {R"([tenants."a b"])", "cannot name a tenant"},
           {"[tenant.c]", R"(did you mean "tenants"?)"}}) {
    files["/t.toml"] = "[tenants.a]\nkeys = [\"SECRET\"]\n[tenants.b]\n" + line + "\n";
    EXPECT_THAT(error_of([&] { reloader(); }),
                testing::AllOf(testing::StartsWith("/t.toml:4: "), HasSubstr(fix), Not(HasSubstr("SECRET"))));
  }
  for (const auto& [line, fix] : std::vector<std::pair<std::string, std::string>>{
           {R"(anonymous = "guest")", R"(did you mean "guests"?)"},
           {"class_weights = { agnet = 2 }", R"(did you mean "agent"?)"},
           {"class_weights = { agent = 0 }", "from 1 to 1000"},
           {R"(trusted_proxies = ["proxy.example"])", "write a numeric address"},
           {R"(tenant_header = "Authorization")", "carries keys"}}) {
    files["/t.toml"] = line + "\n[tenants.guests]\n";
    EXPECT_THAT(error_of([&] { load(); }),
                testing::AllOf(testing::StartsWith("/t.toml:1: "), HasSubstr(fix)));
  }
  for (const char* text : {"", "# to do\n", "[tenants]\n"}) {
    files["/t.toml"] = text;
    EXPECT_THAT(error_of([&] { load(); }), HasSubstr("is empty"));
  }
}

TEST_F(TenantFiles, AnEditCountsOnceItHasSettled) {
  files = {{"/t.toml", "[tenants.a]\nkey_file = 'keys'"}, {"/keys", "old"}};
  TenantReloader watched = reloader();
  EXPECT_FALSE(watched.poll());
  EXPECT_FALSE(watched.poll());

  files["/keys"] = "n";
  EXPECT_FALSE(watched.poll());
  files["/keys"] = "new";
  EXPECT_FALSE(watched.poll());
  EXPECT_EQ(owner("old"), "a");
  EXPECT_TRUE(watched.poll());
  EXPECT_EQ(owner("old"), "");
  EXPECT_EQ(owner("new"), "a");
  EXPECT_FALSE(watched.poll());
}

TEST_F(TenantFiles, ABadEditKeepsOnlyTheKeysThatAreStillNamedAndIsReportedOnce) {
  for (const auto& [text, expected_error, kept_by] : std::vector<std::array<std::string, 3>>{
           {"[tenants.a]\nkeys = ['kept', 'ne", "not valid TOML", "a"},
           {"[tenants.a]\nkeys = ['kept'] # 'old'\nweight = 0", "from 1 to 1000", "a"},
           {"", "is empty", ""},
           {"class_weights = { batch = 2 }", "would let everyone in", ""}}) {
    files["/t.toml"] = "[tenants.a]\nkeys = ['old', 'kept']";
    TenantReloader watched = reloader();
    files["/t.toml"] = text;
    EXPECT_FALSE(watched.poll());
    EXPECT_TRUE(watched.poll());
    EXPECT_THAT(tenants->table()->problem, HasSubstr(expected_error));
    EXPECT_FALSE(watched.poll());
    EXPECT_EQ(owner("old"), "") << text;
    EXPECT_EQ(owner("kept"), kept_by) << text;
    EXPECT_TRUE(tenants->table()->tenants.contains("a")) << "or anyone would get in";
  }
}

TEST_F(TenantFiles, ABadEditRevokesTheKeyFilesThatItNoLongerNames) {
  files = {
      {"/t.toml", "[tenants.a]\nkey_file = 'a'\n[tenants.b]\nkey_file = 'b'"}, {"/a", "a1"}, {"/b", "b1"}};
  TenantReloader watched = reloader();
  files["/t.toml"] = "[tenants.a\nkey_file = './a'";
  EXPECT_TRUE(watched.poll() || watched.poll());
  EXPECT_EQ(owner("a1") + owner("b1"), "a");
  files["/a"] = "";
  EXPECT_TRUE(watched.poll() || watched.poll());
  EXPECT_EQ(owner("a1"), "");
}

TEST_F(TenantFiles, AKeyFileThatIsEmptiedOrDeletedRevokesItsKeysAndHoldsUpNoOtherEdit) {
  files = {
      {"/t.toml", "[tenants.a]\nkey_file = 'a'\n[tenants.b]\nkey_file = 'b'"}, {"/a", "a1"}, {"/b", "b1"}};
  TenantReloader watched = reloader();
  const auto settle = [&] { return watched.poll() || watched.poll(); };
  files["/a"] = "";
  EXPECT_TRUE(settle());
  EXPECT_EQ(owner("a1"), "");

  files.erase("/a");
  files["/b"] = "# rotated\rb2\r";
  EXPECT_TRUE(settle());
  EXPECT_EQ(owner("b1"), "");
  EXPECT_EQ(owner("b2"), "b");
  EXPECT_THAT(tenants->table()->problem, HasSubstr("cannot read /a"));

  files["/a"] = "a2";
  EXPECT_TRUE(settle());
  EXPECT_EQ(owner("a2"), "a");
  EXPECT_EQ(tenants->table()->problem, "");
}

TEST(Subnet, HoldsTheAddressesThatShareItsPrefix) {
  const auto holds = [](const char* subnet, const char* address) {
    return Subnet::parse(subnet).value().contains(address);
  };
  EXPECT_TRUE(holds("10.0.0.1", "10.0.0.1"));
  EXPECT_FALSE(holds("10.0.0.1", "10.0.0.0"));
  EXPECT_TRUE(holds("172.16.0.0/12", "172.31.255.255"));
  EXPECT_FALSE(holds("172.16.0.0/12", "172.32.0.0"));
  EXPECT_TRUE(holds("10.0.0.0/8", "::ffff:10.1.2.3"));
  EXPECT_FALSE(holds("0.0.0.0/0", "::1"));
  EXPECT_TRUE(holds("fe80::/10", "fe80::1%eth0"));
  EXPECT_FALSE(holds("::/0", ""));
  for (const char* wrong :
       {"", "10", "10.0.0/8", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "::/129", "::/8x"})
    EXPECT_FALSE(Subnet::parse(wrong)) << wrong;
}

}  // namespace
}  // namespace reprise
